"""Functions from other people's packages, each chosen before it was known whether it works.

A case is a function of one vector, whose results are projected to a number.
"""

import numpy as np
from docstring_calls import projection

CASES = {}  # By name, a function that gives the function to differentiate and its point.
T = np.linspace(0.1, 2.0, 7)
DATA = np.random.default_rng(3).normal(size=(12, 3))


def case(*point):
    def register(fn):
        def prepared():
            fn(np.array(point, float) * 1.01)  # This imports the package, as a program would have.
            return lambda p: projection(fn(p)), point

        CASES[fn.__name__] = prepared
        return fn

    return register


@case(3, 4)
def astropy_units(p):
    import astropy.units as u

    return (p[0] * u.km / (p[1] * u.hour)).to(u.m / u.s).value


@case(500, 600)
def astropy_spectral_equivalency(p):
    import astropy.units as u

    return (p * u.nm).to_value(u.eV, equivalencies=u.spectral())


@case(10, 20, 30, -5)
def astropy_separation(p):
    from astropy.coordinates import SkyCoord

    return SkyCoord(p[0], p[1], unit="deg").separation(SkyCoord(p[2], p[3], unit="deg")).deg


@case(10, 20)
def astropy_galactic(p):
    from astropy.coordinates import SkyCoord

    return SkyCoord(p[0], p[1], unit="deg").galactic.b.deg


@case(0.1, 0.2, 0.5, -0.3)
def astropy_angular_separation(p):
    from astropy.coordinates import angular_separation

    return angular_separation(*p)


@case(70, 0.3, 1.2)
def astropy_hubble_parameter(p):
    from astropy.cosmology import FlatLambdaCDM

    return FlatLambdaCDM(p[0], p[1]).H(p[2]).value


@case(0.5, 1.5)
def astropy_efunc(p):
    from astropy.cosmology import Planck18

    return Planck18.efunc(p)


@case(2, 1, 0.4)
def astropy_gaussian_model(p):
    from astropy.modeling.models import Gaussian1D

    return Gaussian1D(*p)(T)


@case(5000, 600)
def astropy_black_body(p):
    import astropy.units as u
    from astropy.modeling.models import BlackBody

    return 1e5 * BlackBody(p[0] * u.K)(p[1] * u.nm).value


@case(1, 2.5, 2.1, 4, 3.3)
def astropy_biweight(p):
    from astropy.stats import biweight_location

    return biweight_location(p)


@case(1, 2.5, 2.1, 4, 3.3, 0.2, 1.7)
def astropy_lomb_scargle(p):
    from astropy.timeseries import LombScargle

    return LombScargle(T, p).power(np.array([0.3, 0.7]), method="slow")


@case(3, 4)
def pint_conversion(p):
    import pint

    u = pint.get_application_registry()
    return (p[0] * u.km / (p[1] * u.hour)).to("m/s").magnitude


@case(20, 30)
def pint_temperature(p):
    import pint

    return pint.Quantity(p, "degC").to("degF").magnitude


@case(3, 4, 5)
def pint_numpy_functions(p):
    import pint

    q = pint.Quantity(p, "m")
    return np.sqrt(np.sum(q**2)).to("cm").magnitude


@case(3, 4)
def unyt_conversion(p):
    import unyt

    return (p * unyt.km).to("mile").value


@case(3, 4)
def unyt_energy(p):
    import unyt

    return (0.5 * (p[0] * unyt.kg) * (p[1] * unyt.m / unyt.s) ** 2).in_cgs().value


@case(2, 0.1, 3, 0.2)
def uncertainties_product(p):
    from uncertainties import ufloat

    y = ufloat(p[0], p[1]) * ufloat(p[2], p[3])
    return y.nominal_value, y.std_dev


@case(2, 0.1)
def uncertainties_sine(p):
    from uncertainties import ufloat, umath

    y = umath.sin(ufloat(p[0], p[1]))
    return y.nominal_value, y.std_dev


@case(350, 10.1, 1687, -43)
def chemicals_antoine(p):
    from chemicals import Antoine

    return Antoine(*p)


@case(0.5, 0.3, 1.685, 0.742, 0.532)
def chemicals_rachford_rice(p):
    from chemicals import Rachford_Rice_solution

    return Rachford_Rice_solution([p[0], p[1], 1 - p[0] - p[1]], list(p[2:]))


@case(320, 2e5)
def chemicals_water_density(p):
    from chemicals import iapws95_rho

    return iapws95_rho(*p)


@case(300, 556, 4.5e6, 153)
def chemicals_viscosity(p):
    from chemicals import Stiel_Thodos

    return 1e5 * Stiel_Thodos(*p)


@case(2, 0.6)
def ht_effectiveness(p):
    from ht import effectiveness_from_NTU

    return effectiveness_from_NTU(p[0], p[1], subtype="counterflow")


@case(1e5, 1.2)
def ht_nusselt(p):
    from ht import Nu_conv_internal

    return Nu_conv_internal(Re=p[0], Pr=p[1])


@case(100, 60, 30, 40.2)
def ht_mean_temperature(p):
    from ht import LMTD

    return LMTD(*p)


@case(700, 3)
def iapws_steam(p):
    from iapws import IAPWS97

    return IAPWS97(T=p[0], P=p[1]).h


@case(250, 1)
def iapws_ice(p):
    from iapws import _Ice

    return _Ice(*p)["rho"]


@case(3, 500)
def iapws_from_enthalpy(p):
    from iapws import IAPWS97

    return IAPWS97(P=p[0], h=p[1]).T


@case(1, 2, 3, 0.7)
def pyquaternion_rotate(p):
    from pyquaternion import Quaternion

    return Quaternion(axis=p[:3], angle=p[3]).rotate(DATA[0])


@case(1, 2, 3, 0.7, 0.3)
def pyquaternion_slerp(p):
    from pyquaternion import Quaternion

    return Quaternion.slerp(Quaternion(p[:4]), Quaternion(1, 0, 1, 0), p[4]).elements


@case(0.1, 0.5, -0.3)
def pytransform3d_axis_angle(p):
    from pytransform3d.rotations import matrix_from_compact_axis_angle

    return matrix_from_compact_axis_angle(p)


@case(0.1, 0.5, -0.3, 1, 2, 3)
def pytransform3d_exponential(p):
    from pytransform3d.transformations import transform_from_exponential_coordinates

    return transform_from_exponential_coordinates(p)


@case(0.1, 0.5, -0.3)
def pytransform3d_quaternion(p):
    from pytransform3d import rotations

    return rotations.quaternion_from_matrix(rotations.matrix_from_euler(p, 0, 1, 2, True))


@case(42, -82, 200)
def pymap3d_to_ecef(p):
    import pymap3d

    return pymap3d.geodetic2ecef(*p)


@case(660675, -4700948, 4245737)
def pymap3d_from_ecef(p):
    import pymap3d

    return pymap3d.ecef2geodetic(*p)


@case(10, 20, 30, 45)
def pymap3d_vincenty(p):
    from pymap3d.vincenty import vdist

    return vdist(*p)


@case(-41.3, 174.8, 40.9, -5.5)
def geographiclib_inverse(p):
    from geographiclib.geodesic import Geodesic

    return Geodesic.WGS84.Inverse(*p)["s12"]


@case(-32.1, 115.7, 225.5, 2e6)
def geographiclib_direct(p):
    from geographiclib.geodesic import Geodesic

    return Geodesic.WGS84.Direct(*p)["lat2"]


@case(2, 1, 0.4, 0.3)
def lmfit_pseudo_voigt(p):
    from lmfit.lineshapes import pvoigt

    return pvoigt(T, *p)


@case(2, 1, 0.4)
def lmfit_voigt(p):
    from lmfit.lineshapes import voigt

    return voigt(T, *p)


@case(2, 1, 0.4)
def lmfit_model(p):
    from lmfit.models import GaussianModel

    model = GaussianModel()
    return model.eval(model.make_params(amplitude=p[0], center=p[1], sigma=p[2]), x=T)


@case(0.9, 0.5)
def pykalman_likelihood(p):
    from pykalman import KalmanFilter

    return KalmanFilter([[p[0]]], [[1.0]], [[p[1]]]).loglikelihood(DATA[:, :1])


@case(0.9, 0.5)
def pykalman_smooth(p):
    from pykalman import KalmanFilter

    return KalmanFilter([[p[0]]], [[1.0]], [[p[1]]]).smooth(DATA[:, :1])


@case(1, 2, 3, 0.5)
def geomdl_curve(p):
    from geomdl import BSpline

    curve = BSpline.Curve()
    curve.degree = 2
    curve.ctrlpts = [[0.0, 0.0], [p[0], p[1]], [p[2], p[3]]]
    curve.knotvector = [0, 0, 0, 1, 1, 1]
    return curve.evaluate_single(0.3)


@case(0.3)
def geomdl_basis(p):
    from geomdl.helpers import basis_function

    return basis_function(2, [0, 0, 0, 1, 1, 1], 2, p[0])


@case(0.7, 1, 2, 3)
def trimesh_rotation(p):
    from trimesh.transformations import rotation_matrix

    return rotation_matrix(p[0], p[1:])


@case(0.1, 0.2, 0.3, 1, 0.1, 0.2, 0.3, 2, 0.5)
def trimesh_triangle_area(p):
    from trimesh.triangles import area

    return area(p.reshape(1, 3, 3))


@case(1, 2, 3)
def trimesh_volume(p):
    from trimesh import Trimesh

    faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    return Trimesh(np.vstack([np.zeros(3), np.diag(p)]), faces, process=False).volume


@case(5, 6, 0.15)
def windpowerlib_profile(p):
    from windpowerlib.wind_speed import logarithmic_profile

    return logarithmic_profile(p[:2], 10, 100, p[2])


@case(5.5, 7.2)
def windpowerlib_power_curve(p):
    from windpowerlib.power_output import power_curve

    return power_curve(p, np.array([3.0, 6, 9, 12]), np.array([0.0, 300, 1500, 2000]))


@case(1000, 15000)
def ambiance_density(p):
    from ambiance import Atmosphere

    return Atmosphere(p).density


@case(1000, 25000)
def ambiance_viscosity(p):
    from ambiance import Atmosphere

    return 1e5 * Atmosphere(p).kinematic_viscosity


@case(0.3, 1.2)
def sympy_lambdify_numpy(p):
    import sympy

    x, y = sympy.symbols("x y")
    return sympy.lambdify((x, y), sympy.Matrix([x * sympy.sin(y), sympy.exp(x * y)]), "numpy")(*p)


@case(0.3, 1.2)
def sympy_lambdify_math(p):
    import sympy

    x, y = sympy.symbols("x y")
    return sympy.lambdify((x, y), sympy.sqrt(x) * sympy.cos(y), "math")(*p)


@case(0.8, 0.5)
def quantecon_tauchen(p):
    from quantecon import tauchen

    return tauchen(4, p[0], p[1]).P


@case(0.9, 0.5, 1.2)
def quantecon_riccati(p):
    from quantecon import solve_discrete_riccati

    return solve_discrete_riccati(*p, 1.0)


@case(0.5, 0.1, -0.2, 0.3)
def quantecon_lyapunov(p):
    from quantecon import solve_discrete_lyapunov

    return solve_discrete_lyapunov(p.reshape(2, 2), np.eye(2))


@case(300, 2500)
def librosa_mel_scale(p):
    import librosa

    return librosa.hz_to_mel(p)


@case(0.3, 2.5, 1.1)
def librosa_decibels(p):
    import librosa

    return librosa.amplitude_to_db(p, ref=np.max)


@case(0.3, 2.5)
def librosa_stft(p):
    import librosa

    return np.abs(librosa.stft(p[0] * np.sin(p[1] * np.arange(64)), n_fft=16))


@case(25, 0.6)
def metpy_dewpoint(p):
    from metpy.calc import dewpoint_from_relative_humidity
    from metpy.units import units

    return dewpoint_from_relative_humidity(units.Quantity(p[0], "degC"), p[1]).magnitude


@case(800, 273)
def metpy_potential_temperature(p):
    from metpy.calc import potential_temperature
    from metpy.units import units

    return potential_temperature(p[0] * units.mbar, p[1] * units.kelvin).magnitude


@case(3, 4, 1, 2)
def metpy_wind_speed(p):
    from metpy.calc import wind_speed
    from metpy.units import units

    return wind_speed(p[:2] * units("m/s"), p[2:] * units("m/s")).magnitude


@case(30, 170, 40, 150, 800)
def pvlib_irradiance(p):
    from pvlib.irradiance import get_total_irradiance

    return get_total_irradiance(*p, 700.0, 100.0)


@case(5, 1e-9, 0.3, 300, 1.5)
def pvlib_single_diode(p):
    from pvlib.pvsystem import singlediode

    return singlediode(*p, method="newton")["p_mp"]


@case(19, 20, 21.8)
def colour_appearance(p):
    import colour

    return colour.XYZ_to_CIECAM02(p, np.array([95.05, 100, 108.88]), 318.3, 20.0).J


@case(0.2, 0.12, 0.05)
def colour_oklab(p):
    import colour

    return colour.XYZ_to_Oklab(p)


@case(0.7, 1.3)
def sklearn_kernel(p):
    from sklearn.gaussian_process.kernels import RationalQuadratic

    return RationalQuadratic(*p)(DATA)


@case(0.7, 1.3, 2)
def sklearn_scaler(p):
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit_transform(np.sin(DATA * p))


@case(0.7, 1.3, 2, 0.5)
def sklearn_ridge(p):
    from sklearn.linear_model import Ridge

    return Ridge(alpha=p[3]).fit(np.sin(DATA * p[:3]), DATA[:, 0]).coef_


@case(0.7, 1.3, 2)
def sklearn_pca(p):
    from sklearn.decomposition import PCA

    return PCA(2).fit(DATA * p).explained_variance_


@case(0.7, 1.3, 2)
def statsmodels_least_squares(p):
    from statsmodels.regression.linear_model import OLS

    return OLS(DATA[:, 0], np.sin(DATA * p)).fit().bse


@case(0.7, 1.3, 2)
def statsmodels_autocorrelation(p):
    from statsmodels.tsa.stattools import acf

    return acf(np.sin(DATA @ p), nlags=3)


@case(1, 0.4, 2)
def control_frequency_response(p):
    import control

    return control.tf([p[0]], [1, p[1], p[2]])(0.7j)


@case(5000)
def fluids_atmosphere(p):
    from fluids import ATMOSPHERE_1976

    return ATMOSPHERE_1976(p[0]).rho


@case(1e-3, 2600, 1000, 1e-3)
def fluids_terminal_velocity(p):
    from fluids import v_terminal

    return v_terminal(*p)


@case(200, 400)
def astropy_angle_wrapping(p):
    import astropy.units as u
    from astropy.coordinates import Angle

    return np.sin(Angle(p * u.deg).wrap_at(180 * u.deg)).value


@case(1, 2, 3)
def astropy_cartesian_norm(p):
    import astropy.units as u
    from astropy.coordinates import CartesianRepresentation

    return CartesianRepresentation(p * u.kpc).norm().value


@case(3, 40)
def astropy_magnitudes(p):
    import astropy.units as u

    return (p * u.mJy).to(u.ABmag).value


@case(2, 1, 0.4, 0.3)
def astropy_compound_model(p):
    from astropy.modeling.models import Linear1D, Lorentz1D

    return (Lorentz1D(*p[:3]) + Linear1D(p[3], 1.0))(T)


@case(3, 4, 5)
def astropy_mean_speed(p):
    import astropy.units as u

    return np.mean(np.diff(np.cumsum(p**2 * u.m)) / (2 * u.s)).si.value


@case(70, 0.3)
def astropy_critical_density(p):
    from astropy.cosmology import FlatLambdaCDM

    return 1e30 * FlatLambdaCDM(p[0], p[1], Tcmb0=2.7).critical_density(1.0).value


@case(0.3, 1.2, 2.1)
def astropy_circular_mean(p):
    from astropy.stats import circmean

    return circmean(p)


@case(0.3, 1.2, 2.1, 0.9, 40)
def astropy_sigma_clipping(p):
    from astropy.stats import sigma_clipped_stats

    return sigma_clipped_stats(p, sigma=1.5)


@case(3, 4)
def unyt_norm(p):
    import unyt

    return np.linalg.norm(p * unyt.km).to("m").value


@case(20, 30)
def unyt_temperature(p):
    import unyt

    return unyt.unyt_array(p, "degC").to("K").value


@case(1.5, 3, 4)
def pint_interpolation(p):
    import pint

    q = pint.Quantity
    return np.interp(q(p[0], "m"), q([100.0, 200.0], "cm"), q(p[1:], "s")).magnitude


@case(400, 1e6, 507.6)
def thermo_peng_robinson(p):
    from thermo.eos import PR

    return 1e4 * PR(Tc=p[2], Pc=3025000.0, omega=0.2975, T=p[0], P=p[1]).V_l


@case(0.25, 0.154, 0.888)
def thermo_wilson(p):
    from thermo.wilson import Wilson_gammas

    return Wilson_gammas([p[0], 1 - p[0]], [[1, p[1]], [p[2], 1]])


@case(0.25, 0.17, 1.9)
def thermo_nrtl(p):
    from thermo.nrtl import NRTL_gammas

    return NRTL_gammas([p[0], 1 - p[0]], [[0, p[1]], [p[2], 0]], [[0, 0.3], [0.3, 0]])


@case(1.5, 0.1, 2)
def miepython_efficiencies(p):
    import miepython

    return miepython.efficiencies_mx(complex(p[0], -p[1]), p[2])


@case(0.7, 1.2)
def numdifftools_derivative(p):
    import numdifftools

    return numdifftools.Derivative(lambda x: np.sin(p[0] * x), step=1e-2)(p[1])


@case(0.1, 0.5, 1.2)
def numdifftools_weights(p):
    from numdifftools.fornberg import fd_weights

    return fd_weights(p, 0.3, 1)


@case(0.1, 0.5, -0.3, 0.9)
def ahrs_quaternion(p):
    from ahrs import Quaternion

    return np.asarray(Quaternion(p).to_DCM())


@case(0.1, 0.5, -0.3)
def ahrs_madgwick(p):
    from ahrs.filters import Madgwick

    return np.asarray(Madgwick().updateIMU(np.array([1.0, 0, 0, 0]), p, np.array([0.3, 0.2, 9.8])))


@case(40, 500)
def ahrs_gravity(p):
    from ahrs.utils import WGS

    return WGS().normal_gravity(p[0], p[1])


@case(0.3, 1.1)
def emcee_autocorrelation(p):
    from emcee.autocorr import function_1d

    return function_1d(np.sin(p[0] * np.arange(16) + p[1]))


@case(-5, 8)
def metpy_wind_chill(p):
    from metpy.calc import windchill
    from metpy.units import units

    return windchill(units.Quantity(p[:1], "degC"), p[1:] * units("m/s")).magnitude


@case(1, 2.5, 2, 4)
def metpy_derivative(p):
    from metpy.calc import first_derivative
    from metpy.units import units

    return first_derivative(p * units.kelvin, x=T[:4] * units.m).magnitude


@case(0.3, 0.6)
def quantecon_stationary(p):
    from quantecon import MarkovChain

    return MarkovChain([[1 - p[0], p[0]], [p[1], 1 - p[1]]]).stationary_distributions


@case(1, 2.5, 2, 4)
def quantecon_gini(p):
    from quantecon import gini_coefficient

    return gini_coefficient(p)


@case(100, 3000)
def librosa_mel_filters(p):
    import librosa

    return librosa.filters.mel(sr=8000, n_fft=64, n_mels=4, fmin=p[0], fmax=p[1], dtype=float)


@case(1, 2, 3)
def trimesh_inertia(p):
    from trimesh.creation import box

    return box(extents=p).moment_inertia

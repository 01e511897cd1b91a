"""`scipy.stats`. A density is checked by the point, by its real shapes, by `loc` and by `scale`."""

import numpy as np
from scipy import special, stats

# The shapes of each distribution. An int is a count, which is not differentiated.
CONTINUOUS = dict.fromkeys(
    """anglit arcsine cauchy cosine expon gibrat gumbel_l gumbel_r halfcauchy halflogistic halfnorm
    hypsecant kstwobign laplace levy levy_l logistic maxwell moyal norm rayleigh semicircular
    uniform wald""".split(),
    (),
)
CONTINUOUS |= dict.fromkeys(
    """alpha argus bradford chi chi2 dgamma dweibull exponnorm exponpow fatiguelife fisk foldcauchy
    foldnorm gamma genlogistic gennorm gompertz halfgennorm invgamma invgauss invweibull kappa3
    laplace_asymmetric loggamma loglaplace lognorm lomax nakagami pareto pearson3 powerlaw powernorm
    rdist recipinvgauss rel_breitwigner rice skewnorm t truncexpon vonmises vonmises_line
    weibull_max weibull_min""".split(),
    (2.6,),
)
CONTINUOUS |= dict.fromkeys(
    "genextreme genhalflogistic genpareto skewcauchy triang tukeylambda wrapcauchy".split(), (0.4,)
)
CONTINUOUS |= dict.fromkeys(
    """beta betaprime burr burr12 crystalball exponweib f gengamma geninvgauss jf_skew_t johnsonsb
    johnsonsu loguniform mielke ncx2 powerlognorm reciprocal truncnorm truncpareto""".split(),
    (1.4, 2.7),
)
CONTINUOUS |= {
    "dpareto_lognorm": (0.3, 1.2, 1.5, 2.1),
    "genexpon": (1.4, 2.7, 0.8),
    "genhyperbolic": (0.7, 1.5, -0.5),
    "kappa4": (0.3, 0.2),
    "ncf": (3.0, 4.5, 1.3),
    "norminvgauss": (1.4, 0.5),
    "trapezoid": (0.4, 0.7),
    "truncweibull_min": (2.5, 0.25, 1.75),
}
if hasattr(special._ufuncs, "_nct_pdf"):  # SciPy 1.14 computes it with hyp1f1.
    CONTINUOUS["nct"] = (4.5, 1.3)
DISCRETE = {
    "bernoulli": (0.3,),
    "betabinom": (5, 2.3, 0.6),
    "betanbinom": (5, 3.3, 1.2),
    "binom": (5, 0.4),
    "boltzmann": (1.4, 9),
    "dlaplace": (0.8,),
    "geom": (0.4,),
    "logser": (0.6,),
    "nbinom": (2.5, 0.4),
    "planck": (0.5,),
    "poisson": (1.6,),
    "skellam": (2.5, 1.2),
    "yulesimon": (3.1,),
    "zipf": (2.6,),
    "zipfian": (1.25, 30),
}
COMMON = """beta cauchy chi2 expon f gamma genextreme genpareto gumbel_r invgamma invgauss laplace
logistic lognorm norm pareto skewnorm t truncnorm uniform weibull_min""".split()
CASES = {}


def add(name, method, shapes, point, variant=""):
    """`point` is differentiated if it is floating."""
    fn = getattr(getattr(stats, name), method)
    where = (0.0, 1.0) if name in CONTINUOUS else ()
    CASES[f"stats.{name}: {method}{variant}"] = lambda *args: fn(*args), point, *shapes, *where


def inside(name, shapes):
    """Two points of the support. A quantile would cost too much where SciPy searches for it."""
    low, high = getattr(stats, name).support(*shapes)
    low = low if np.isfinite(low) else min(high, 1.2) - 2
    return low + min(high - low, 2) * np.array([0.27, 0.81])


QUANTILES = np.array([0.27, 0.81])
for _name, _shapes in CONTINUOUS.items():
    if hasattr(stats, _name):
        add(_name, "logpdf", _shapes, inside(_name, _shapes))
for _name in COMMON:
    add(_name, "cdf", CONTINUOUS[_name], inside(_name, CONTINUOUS[_name]))
    add(_name, "ppf", CONTINUOUS[_name], QUANTILES)
for _name in ("gamma", "lognorm", "weibull_min"):
    add(_name, "logsf", CONTINUOUS[_name], inside(_name, CONTINUOUS[_name]))
for _name in ("beta", "cauchy", "invgauss", "skewnorm", "ncx2"):
    add(_name, "pdf", CONTINUOUS[_name], inside(_name, CONTINUOUS[_name]))
for _name in ("cauchy", "cosine", "f", "invgauss", "kstwobign", "skewnorm", "t"):
    add(_name, "sf", CONTINUOUS[_name], inside(_name, CONTINUOUS[_name]))
    add(_name, "isf", CONTINUOUS[_name], QUANTILES)
for _name in ("genextreme", "genpareto"):
    for _method in ("logpdf", "cdf", "logsf", "ppf", "isf"):
        add(_name, _method, (0.0,), QUANTILES, " at a shape of 0")
for _name, _shapes in DISCRETE.items():
    add(_name, "logpmf", _shapes, np.array([1, 1 if _name == "bernoulli" else 3]))
for _name in ("binom", "geom", "nbinom", "poisson", "zipfian"):
    for _method in ("pmf", "cdf", "sf"):
        add(_name, _method, DISCRETE[_name], np.array([1, 3]))


def noncentral(name, method, *degrees):
    """These have no derivative by their degrees of freedom."""
    fn = getattr(getattr(stats, name), method)
    CASES[f"stats.{name}: {method}"] = (
        lambda x, *rest: fn(x, *degrees, *rest),
        QUANTILES,
        1.3,
        0.0,
        1.0,
    )


for _method in ("cdf", "sf", "ppf", "isf"):
    if hasattr(special._ufuncs, "_nct_pdf"):
        noncentral("nct", _method, 4.5)
    noncentral("ncf", _method, 3.0, 4.5)
    noncentral("ncx2", _method, 3.0)

X, COV = np.array([[0.2, -0.4], [1.0, 0.3]]), np.array([[2.0, 0.3], [0.3, 1.0]])
SHARES, SAMPLE = np.array([0.2, 0.3, 0.5]), np.array([0.3, 1.9, 0.8, 2.6, 1.2])


def symmetric(a):
    return (a + a.T) / 2


CASES |= {
    "stats.lognorm: frozen": (lambda s, m: stats.lognorm(s, scale=m).logpdf(SAMPLE), 0.7, 1.3),
    "stats.norm: frozen": (lambda m, s: stats.norm(m, s).interval(0.9), 0.7, 1.3),
    "stats.norm: rvs": (lambda m, s: stats.norm.rvs(m, s, size=2, random_state=0), 0.7, 1.3),
    "stats.gamma: moments": (lambda a, s: stats.gamma.stats(a, scale=s, moments="mvs"), 2.6, 1.3),
    "stats.gamma: entropy": (lambda a, s: stats.gamma.entropy(a, scale=s), 2.6, 1.3),
    "stats.nbinom: moments": (lambda n, p: stats.nbinom.stats(n, p, moments="mvsk"), 2.6, 0.3),
    "stats.multivariate_normal: logpdf": (
        lambda x, m, c: stats.multivariate_normal.logpdf(x, m, symmetric(c)),
        *(X, X[0] / 2, COV),
    ),
    "stats.multivariate_normal: frozen at the identity": (
        lambda x, m, c: stats.multivariate_normal(m, c).logpdf(x),
        *(X, X[0] / 2, np.eye(2)),
    ),
    "stats.multivariate_t: logpdf": (
        lambda *args: stats.multivariate_t.logpdf(*args),
        *(X, X[0] / 2, COV, 3.5),
    ),
    "stats.matrix_normal: logpdf": (
        lambda *args: stats.matrix_normal.logpdf(*args),
        *(X, X.T, COV, np.eye(2)),
    ),
    "stats.wishart: logpdf": (
        lambda x, df, c: stats.wishart.logpdf(symmetric(x), float(df), symmetric(c)),
        *(COV + 1, 3.5, COV),
    ),
    "stats.dirichlet: logpdf": (
        lambda x, a: stats.dirichlet.logpdf(x / x.sum(), a),
        *(SHARES, SHARES + 1),
    ),
    "stats.dirichlet_multinomial: logpmf": (
        lambda a: stats.dirichlet_multinomial.logpmf([1, 2, 1], a, 4),
        SHARES,
    ),
    "stats.multinomial: logpmf": (
        lambda p: stats.multinomial.logpmf([1, 2, 1], 4, p / p.sum()),
        SHARES,
    ),
    "stats.vonmises_fisher: logpdf": (
        lambda m, k: stats.vonmises_fisher.logpdf([0.6, 0.8], m / np.linalg.norm(m), float(k)),
        *(X[1], 2.0),
    ),
    "stats.gaussian_kde": (lambda d, x: stats.gaussian_kde(d)(x), SAMPLE, SHARES),
    "stats.gaussian_kde: logpdf": (
        lambda d, w, x: stats.gaussian_kde(d, weights=w).logpdf(x),
        *(np.stack([SAMPLE, SAMPLE[::-1] ** 2]), SAMPLE, X),
    ),
    "stats.entropy": (lambda p, q: stats.entropy(p, q), SHARES, SHARES + 1),
    "stats.boxcox": (lambda x, power: stats.boxcox(x, power), SAMPLE, 0.4),
    "stats.pearsonr": (lambda x: tuple(stats.pearsonr(x, SAMPLE)), SAMPLE[::-1] ** 2),
    "stats.ttest_ind": (lambda x: stats.ttest_ind(x, SAMPLE, equal_var=False).pvalue, SHARES),
}
for _name in ("skew", "kurtosis", "gmean", "hmean", "sem", "zscore", "variation"):
    CASES[f"stats.{_name}"] = getattr(stats, _name), SAMPLE

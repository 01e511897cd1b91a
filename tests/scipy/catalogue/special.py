"""`scipy.special`. Each function is checked by all the arguments that have a derivative."""

import numpy as np
from scipy import special

ANY, POSITIVE, UNIT = np.array([-1.3, 0.6]), np.array([0.7, 2.4]), np.array([0.25, 0.8])
COMPLEX = np.array([0.6 + 0.4j, -1.2 - 0.7j])
CASES = {}


def add(names, *args, fixed=(), variant=""):
    """A case for each of `names`, whose leading arguments `fixed` are not differentiated."""
    for name in names.split():
        if hasattr(special, name):
            fn = getattr(special, name)
            key = f"special.{name}" + f": {variant}" * bool(variant)
            CASES[key] = (lambda *xs, fn=fn: fn(*fixed, *xs), *args)


add("erf erfc erfcx erfi ndtr log_ndtr expit log_expit softplus dawsn wofz fresnel airy", ANY)
add("cbrt exp2 exp10 expm1 exprel cosm1 sindg cosdg tandg cotdg rgamma gamma gammaln", ANY)
add("j0 j1 i0 i1 i0e i1e sici shichi expi wrightomega psi digamma sinc", ANY)
add("y0 y1 k0 k1 k0e k1e exp1 entr log1p loggamma spence ellipkm1 kolmogorov factorial", POSITIVE)
add("erfinv erfcinv ndtri logit kolmogi", UNIT)
add("ndtri_exp", -POSITIVE)
add("zeta zetac", np.array([-2.6, 0.4, 3.0]))
add("zeta", POSITIVE + 1, 1.3, variant="Hurwitz")
add("logsumexp softmax log_softmax", ANY)
add("xlogy xlog1py rel_entr kl_div beta betaln poch agm powm1", POSITIVE, 1.6)
add("binom comb", POSITIVE + 2, 1.6)
add("binom", np.array([2.0, -1.5]), 3.0, variant="at a zero")
add("boxcox boxcox1p inv_boxcox inv_boxcox1p", POSITIVE, np.array([0.0, 0.4]))
add("huber pseudo_huber", 0.9, ANY)
add("radian", ANY, 2.0, 3.0)
add("owens_t", ANY, 0.7)
add("voigt_profile", np.array([-1.3, 12.0, 200.0]), 0.8, 0.4)
add("polygamma", POSITIVE, fixed=[2])
add("expn", POSITIVE, fixed=[np.array([0, 3])])
add("lambertw", np.array([-0.2, 0.0, 3.0]))
add("wofz dawsn", np.array([9.0 + 1j, -9.0 - 2j]), variant="far out")
add("lambertw wofz dawsn airy sici shichi fresnel spence wrightomega", COMPLEX, variant="complex")
CASES["special.lambertw: lower branch"] = lambda x: special.lambertw(x, -1).real, -0.2
CASES["special.multigammaln"] = lambda a: special.multigammaln(a, 3), POSITIVE + 1
CASES["special.diric"] = lambda x: special.diric(x, 4), POSITIVE

add("gammainc gammaincc chdtr chdtrc", POSITIVE, 1.6)
add("gammaincinv gammainccinv chdtri stdtrit", POSITIVE + 1, UNIT)
add("betainc betaincc betaincinv betainccinv fdtr fdtrc fdtri", POSITIVE, 1.6, UNIT)
add("gdtr gdtrc gdtrix", 1.3, POSITIVE, UNIT)
add("gdtria", UNIT, 1.3, POSITIVE)
add("btdtria", UNIT, 1.3, 0.4)
add("btdtrib gdtrib", 1.3, UNIT, 0.4)
add("chdtriv pdtrik", UNIT, 3.2)
add("stdtr", POSITIVE + 1, np.array([[-2.5], [0.0], [0.6]]))
add("tklmbda", ANY, 0.3)
add("pdtr pdtrc pdtri", UNIT, fixed=[2])
add("bdtr bdtrc bdtri nbdtr nbdtrc nbdtri", UNIT, fixed=[2, 5])
if hasattr(special._ufuncs, "_nct_pdf"):  # In SciPy 1.14 the values have few digits, too.
    add("nctdtr nctdtrit", 0.8, UNIT, fixed=[4.5])
    add("ncfdtr ncfdtri", 0.8, UNIT, fixed=[3.0, 4.5])
CASES["special.chndtr"] = lambda x, nc: special.chndtr(x, 3.0, nc), POSITIVE, 0.8
CASES["special.chndtrix"] = lambda p, nc: special.chndtrix(p, 3.0, nc), UNIT, 0.8

add("iv ive kv kve", np.array([[-2.0], [0.0], [1.7]]), POSITIVE)
add("jv yv jve yve hankel1 hankel2 hankel1e hankel2e struve modstruve", POSITIVE, fixed=[1.5])
add("jv yv iv kv jve yve ive kve hankel1e hankel2e", COMPLEX, fixed=[1.5], variant="complex")
add("jn yn kn jvp yvp ivp kvp h1vp h2vp", POSITIVE, fixed=[2])
for _name in ("spherical_jn", "spherical_yn", "spherical_in", "spherical_kn"):
    add(_name, POSITIVE, fixed=[np.array([[0], [2]])])
    _fn = getattr(special, _name)
    CASES[f"special.{_name}: derivative"] = lambda z, fn=_fn: fn(1, z, derivative=True), COMPLEX

add("ellipk ellipe", np.array([-3.0, 0.0, 0.8]))
add("ellipkinc ellipeinc ellipj", np.array([-4.0, np.pi / 2, 0.6]), np.array([0.7, 0.3, 0.1]))
add("elliprc", POSITIVE, np.array([0.7, -1.0]))
add("elliprf elliprd elliprg", POSITIVE, 0.7, 1.6)
add("elliprj", POSITIVE, 0.7, 1.6, 1.1)

add("hyp0f1", ANY, fixed=[1.5])
add("hyp1f1 hyperu wright_bessel", POSITIVE, fixed=[0.7, 1.5])
add("hyp2f1", ANY, fixed=[0.7, 1.2, 2.5])
_DEGREES = np.array([[0], [1], [4]])
add("eval_legendre eval_chebyt eval_chebyu eval_chebyc eval_chebys", ANY, fixed=[_DEGREES])
add("eval_hermite eval_hermitenorm eval_laguerre", ANY, fixed=[_DEGREES])
add("eval_sh_legendre eval_sh_chebyt eval_sh_chebyu", ANY, fixed=[_DEGREES])
add("eval_legendre eval_chebyt eval_chebyu", UNIT, fixed=[_DEGREES - 4], variant="negative degree")
add("eval_legendre eval_chebyt eval_chebyu eval_laguerre", UNIT, fixed=[2.3], variant="real degree")
add("eval_gegenbauer eval_genlaguerre", ANY, fixed=[_DEGREES, 0.8])
add("eval_jacobi eval_sh_jacobi", ANY, fixed=[_DEGREES, 1.8, 0.6])
add("lpmv", UNIT, fixed=[np.array([[-2], [-1], [0], [1], [3]]), 3])
add("sph_harm_y", np.array([-0.4, 0.7, 4.0]), 0.3, fixed=[2, np.array([[-2], [0], [1], [3]])])
add("legendre_p", ANY, fixed=[_DEGREES])

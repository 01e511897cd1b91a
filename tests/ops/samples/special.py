"""Samples for the ops of `autograd.overloads.scipy.special` and `.stats`.

There are many, and the catalogue checks their derivatives too. So `make test` leaves out those in
`RARELY`, and `make test-scipy` runs them.
"""

import os

import numpy as np

import autograd.scipy.stats  # noqa: F401
from autograd.core.dispatch import OPS
from autograd.overloads.scipy.stats.methods import Method

# An operand is a letter for its range, or else a number that is passed as it is.
RANGES = {"x": (-1.5, 1.5), "p": (0.6, 2.5), "u": (0.25, 0.75), "b": (3.0, 4.0), "n": (-2, -1)}
TABLE = """
x: exprel cosm1 sindg cosdg tandg dawsn wofz _cosine_cdf fresnel_0 fresnel_1 sici_0 shichi_0
x: airy_0 airy_1 airy_2 airy_3 wrightomega
p: sici_1 shichi_1 spence _scaled_exp1 ellipkm1 kolmogorov _kolmogc _kolmogp
b: zetac _riemann_zeta cotdg
u: ellipk ellipe kolmogi _kolmogci _cosine_invcdf
n: _log1mexp
p p: agm powm1 boxcox boxcox1p inv_boxcox inv_boxcox1p chdtr chdtrc elliprc
b p: binom
p x: huber pseudo_huber stdtr_by_df
x x: owens_t skewed
x u: ellipkinc ellipeinc ellipj_0 ellipj_1 ellipj_2 ellipj_3 tklmbda
b u: stdtrit chdtri _nbinom_mean _nbinom_variance _nbinom_skewness _nbinom_kurtosis_excess
u b: chdtriv pdtrik
2 u: pdtr pdtrc pdtri
2 p: kn expn
1.5 p: hankel1 hankel2 hankel1e hankel2e jve yve struve modstruve hyp0f1
3 x: eval_legendre eval_chebyt eval_chebyu eval_chebyc eval_chebys eval_hermite eval_hermitenorm
3 x: eval_laguerre eval_sh_legendre eval_sh_chebyt eval_sh_chebyu
15 p: _gen_harmonic
1 12 15 p: _normalized_gen_harmonic
3 0.8 x: eval_gegenbauer eval_genlaguerre
3 1.8 0.6 x: eval_jacobi eval_sh_jacobi
1 3 u: lpmv
0.7 1.5 p: hyp1f1 hyperu wright_bessel
0.7 1.2 2.5 u: hyp2f1
x x x: radian
p p p: elliprf elliprd elliprg gdtr gdtrc fdtr fdtrc voigt_profile
p p p p: elliprj
p p p p 1.5 0.5 0.5 1.0: carlson
p p u: betainccinv fdtri gdtrix
u p p: gdtria _beta_pdf _beta_ppf _cauchy_ppf _cauchy_isf _invgauss_ppf _invgauss_isf
u p u: btdtria
p u u: btdtrib gdtrib
2 np.int64(5) u: bdtr bdtrc bdtri nbdtr nbdtrc nbdtri _binom_cdf _binom_sf _binom_pmf
2 p u: _nbinom_cdf _nbinom_sf _nbinom_pmf
x x p x: _skewnorm_cdf
u x p x: _skewnorm_ppf _skewnorm_isf
p b p: _ncx2_pdf _nct_pdf
p b b p: _ncf_pdf
u 3.5 p: chndtr chndtrix _ncx2_cdf _ncx2_sf _ncx2_ppf _ncx2_isf
u 3.5 p: _nct_cdf _nct_sf _nct_ppf _nct_isf
9.0 3.5 u: chndtrinc
3.5 p u: nctdtr nctdtrit
u 3.0 4.5 p: _ncf_cdf _ncf_sf _ncf_ppf _ncf_isf
3.0 4.5 p u: ncfdtr ncfdtri
p p 1: gammainc_by_shape ive_by_order kve_by_order
p p u 1 0: betainc_by_shapes
p 0 1e-8: _lambertw
2 p False: spherical_jn spherical_yn spherical_in spherical_kn
2 1 p x: sph_harm_y
"""


def of(operands):
    def samples(array):
        def draw(word, shape):
            if word not in RANGES:
                return eval(word)
            return array(*shape, low=RANGES[word][0], high=RANGES[word][1], real=True)

        for shapes in [[()] * 8, [(2, 1), *[(2,)] * 7], [(0,)] * 8]:
            yield tuple(map(draw, operands.split(), shapes))

    return samples


SAMPLES = {
    f"scipy_{name}": of(operands)
    for operands, _, names in (line.partition(":") for line in TABLE.strip().splitlines())
    for name in names.split()
    if f"scipy_{name}" in OPS
}
SAMPLES["scipy_distribution"] = lambda array: [
    (Method("lognorm", "logpdf"), array(2, low=1, real=True), np.array(2), np.array(0), np.array(1))
]
ALWAYS = {"scipy_chdtr"}
RARELY = set() if os.environ.get("SCIPY_ONE_IN") == "1" else set(SAMPLES) - ALWAYS

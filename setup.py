"""Builds the compiled core. If that fails, as without a C compiler, pip installs the rest."""

from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

FOLDERS = ["autograd/_compiled", "kernels/cpu/c"]

core = Extension(
    "autograd._compiled.core",
    ["autograd/_compiled/core.pyx"],
    include_dirs=[numpy.get_include(), *FOLDERS],
    depends=[path.as_posix() for folder in FOLDERS for path in Path(folder).glob("*.h")],
    define_macros=[
        ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
        ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
    ],
    # Without contraction, a * b + c rounds twice, as it does in NumPy.
    extra_compile_args=["-g0", "-ffp-contract=off", "-fno-strict-aliasing", "-pthread", "-w"],
    extra_link_args=["-pthread"],
)
(core,) = cythonize([core], build_dir="build")
core.optional = True
setup(ext_modules=[core])

"""Builds the compiled core. If that fails, as without a C compiler, pip installs the rest."""

import os
import shutil
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

FOLDERS = ["autograd/_compiled", "kernels/cpu/c"]


class Build(build_py):
    """In an editable install, this adds a `.pth` file that leads type checkers to the source.

    They cannot run the import hook of such an install. Putting the whole checkout on the path would
    expose `kernels`, so the package is offered under the name that only they look for.
    """

    def run(self) -> None:
        super().run()
        if self.editable_mode and os.name == "posix":
            stubs = Path("build/typing/autograd-stubs").resolve()
            shutil.rmtree(stubs, ignore_errors=True)
            stubs.mkdir(parents=True)
            for path in [*Path("autograd").resolve().iterdir(), Path("kernels").resolve()]:
                (stubs / path.name.replace("__init__.py", "__init__.pyi")).symlink_to(path)
            wheel = self.get_finalized_command("install").install_lib
            Path(wheel, "autograd-typing.pth").write_text(f"{stubs.parent}\n")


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
setup(ext_modules=[core], cmdclass={"build_py": Build})

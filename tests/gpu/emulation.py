"""Stands in for `cupy.RawKernel`: NVRTC compiles the source, and the CPU runs the same text."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cupy_backends.cuda.libs import nvrtc

from tests.gpu.standin_array import COUNTS, STATE, ndarray, operand

nvrtc.getVersion()  # This loads NVRTC while the real CuPy is still in place.

ARCHITECTURES = ("sm_80", "sm_90")
_KERNEL = re.compile(r"__global__ void (?:__launch_bounds__\(\d+\) )?(\w+)\((.*?)\)")
_SIZES = {"b1": 1, "float": 4, "double": 8, "int": 4}


def compile_for_gpus(code, options):
    for architecture in ARCHITECTURES:
        program = nvrtc.createProgram(code, "kernels.cu", [], [])
        try:
            nvrtc.compileProgram(program, [*options, "-ftz=true", f"-arch={architecture}"])
            assert nvrtc.getCUBIN(program).startswith(b"\x7fELF")
        except nvrtc.NVRTCError:
            raise AssertionError(f"{nvrtc.getProgramLog(program)}\n{code}") from None
        finally:
            nvrtc.destroyProgram(program)


def _compile_for_the_cpu(code, kernels):
    text = f'#include "{Path(__file__).with_suffix(".h")}"\n{code}\n'
    for name, types in kernels.items():
        arguments = ", ".join(f"*({kind} *)a[{k}]" for k, kind in enumerate(types))
        text += f'extern "C" void call_{name}(void **a) {{ {name}({arguments}); }}\n'
    with tempfile.TemporaryDirectory() as folder:
        flags = "-x c++ -O0 -shared -fPIC -pipe -w -fwrapv -ffp-contract=off -fno-exceptions"
        command = ["gcc", *flags.split(), "-", "-o", f"{folder}/kernels.so", "-lm"]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        assert not done.returncode, done.stderr
        return ctypes.CDLL(f"{folder}/kernels.so")


class RawModule:
    def __init__(self, *, code, options=()):
        compile_for_gpus(code, options)
        self._types = {
            name: [re.sub(r"\w+$", "", each).strip() for each in parameters.split(",")]
            for name, parameters in _KERNEL.findall(code)
        }
        self._library = _compile_for_the_cpu(code, self._types)
        self._code = code
        COUNTS["kernels"] += len(self._types)

    def get_function(self, name):
        kernel = object.__new__(RawKernel)
        kernel._module, kernel.name, kernel._device = self, name, STATE.device
        return kernel


class RawKernel:
    def __init__(self, code, name, options=()):
        self._module, self.name, self._device = RawModule(code=code, options=options), name, None

    def __call__(self, grid, block, args):
        (blocks,), (threads,), module = grid, block, self._module
        assert 0 < blocks < 2**31 and 0 < threads <= 1024 and 8 * len(args) <= 4096
        assert self._device in (None, STATE.device), "it was loaded on another device"
        values = []
        for x, kind in zip(args, module._types[self.name], strict=True):
            x = operand(x).ctypes.data if isinstance(x, ndarray) else operand(x)
            values.append(np.array(x))  # CuPy passes a Python int as 64 bits
            size = 8 if kind.endswith("*") else _SIZES.get(kind) or int(kind[-1])
            assert values[-1].itemsize == size, f"{x!r} is passed as {kind}"
        COUNTS["launches"] += 1
        addresses = (ctypes.c_void_p * len(values))(*[x.ctypes.data for x in values])
        body = module._code.partition(f" {self.name}(")[2].partition("__global__")[0]
        call = module._library[f"call_{self.name}"]
        has_barriers = "__syncthreads" in body or "across_block" in body
        failed = module._library.launch(call, addresses, blocks, threads, has_barriers)
        assert not failed, "some threads of a block did not reach a barrier"

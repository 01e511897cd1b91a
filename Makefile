PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
COMPAT ?= .venv-compat
CUDA ?= .venv-cuda
BIN = $(VENV)/bin

.PHONY: test-cuda-offline test-gpu bench-gpu
.PHONY: demo test test-asan test-compat test-fuzz lint bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra, so that a target installs only what it needs, and only once.
$(VENV)/.has-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(PEERS)/.has-peers: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r benchmarks/peers.txt
	touch $@

demo: $(VENV)/.has-demo
	$(BIN)/python examples/digits.py

test: $(VENV)/.has-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto

# lifelines asks pip for `autograd`, so it goes in second: the check is that ours is still there.
$(COMPAT)/.has-compat: setup.cfg
	$(PYTHON) -m venv $(COMPAT)
	$(COMPAT)/bin/python -m pip install --quiet --editable ".[scipy]" pytest
	$(COMPAT)/bin/python -m pip install --quiet lifelines
	touch $@

test-compat: $(COMPAT)/.has-compat
	OMP_NUM_THREADS=1 $(COMPAT)/bin/python tests/compat/hips_suite.py
	OMP_NUM_THREADS=1 $(COMPAT)/bin/python tests/compat/lifelines_fits.py

# The fuzzers of views, writes and native code, for much longer than `test` runs them.
test-fuzz: $(VENV)/.has-test
	OMP_NUM_THREADS=1 FUZZ_EXAMPLES=6000 NATIVE_EXAMPLES=300 $(BIN)/python -m pytest -q -n auto \
		tests/engine/test_odd_arrays.py tests/kernels/test_native_programs.py

# The random programs again, with the executor and each kernel built for AddressSanitizer.
test-asan: $(VENV)/.has-test
	CC="gcc -fsanitize=address" LD_PRELOAD="$$(gcc -print-file-name=libasan.so)" \
	ASAN_OPTIONS=detect_leaks=0 NATIVE_EXAMPLES=40 \
	$(BIN)/python -m pytest -q -s tests/kernels/test_native_programs.py tests/kernels/test_numerics.py

# CuPy and NVRTC install and import without a GPU. The oldest supported CuPy has a folder of its own.
$(CUDA)/.has-cuda: setup.cfg
	$(PYTHON) -m venv $(CUDA)
	$(CUDA)/bin/python -m pip install --quiet --editable ".[scipy,checkpoints]" \
		"cupy-cuda13x==14.*" "nvidia-cuda-nvrtc==13.*" hypothesis pytest pytest-xdist
	$(CUDA)/bin/python -m pip install --quiet --upgrade --no-deps --target $(CUDA)/oldest \
		"cupy-cuda13x==14.0.0"
	touch $@

OFFLINE = AUTOGRAD_TEST_GPU=standin OMP_NUM_THREADS=1 $(CUDA)/bin/python -m pytest -q -n auto tests/gpu
test-cuda-offline: $(CUDA)/.has-cuda
	$(OFFLINE)
	PYTHONPATH=$(CUDA)/oldest $(OFFLINE) -k "not test_kernels and not test_workloads"

# These two install nothing. PYTHON must have CuPy, as docs/gpu.md says.
test-gpu:
	$(PYTHON) -m tests.gpu.on_hardware

bench-gpu:
	$(PYTHON) benchmarks/gpu.py

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/mypy

bench: $(VENV)/.has-demo $(PEERS)/.has-peers
	$(BIN)/python benchmarks/run.py --peers $(PEERS)/bin/python

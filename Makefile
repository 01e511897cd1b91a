PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
COMPAT ?= .venv-compat
CUDA ?= .venv-cuda
DOCS ?= .venv-docs
VERSIONS ?= .venv-versions
MAMBA ?= micromamba
BIN = $(VENV)/bin
# An install builds the compiled core in place, so it is repeated when one of these changes.
INSTALLED = setup.cfg setup.py $(wildcard autograd/_compiled/*.p[xy][ix] autograd/_compiled/*.h) \
	kernels/cpu/c/blas.h kernels/cpu/c/threads.h

.PHONY: test-cuda-offline test-gpu bench-gpu
.PHONY: demo test test-asan test-compat test-fuzz test-installs test-no-core test-scipy test-slow
.PHONY: lint bench docs pictures

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra, so that a target installs only what it needs, and only once.
$(VENV)/.has-%: $(INSTALLED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(PEERS)/.has-peers: benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r benchmarks/peers.txt
	touch $@

demo: $(VENV)/.has-demo
	MPLBACKEND=agg $(BIN)/python examples/simulation.py

# The docstrings are read from the source, so this environment does not need the package.
$(DOCS)/.has-mkdocs: docs/requirements.txt
	$(PYTHON) -m venv $(DOCS)
	$(DOCS)/bin/python -m pip install --quiet -r docs/requirements.txt
	touch $@

docs: $(DOCS)/.has-mkdocs
	$(DOCS)/bin/python -m mkdocs build

pictures: $(VENV)/.has-demo
	MPLBACKEND=agg $(BIN)/python -m tests.pages

test: $(VENV)/.has-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto -m "not slow"

test-slow: $(VENV)/.has-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto -m slow

test-no-core: $(VENV)/.has-test
	AUTOGRAD_COMPILED_CORE=0 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto

test-scipy: $(VENV)/.has-test
	SCIPY_ONE_IN=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto tests/scipy
	SCIPY_ONE_IN=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto tests/ops -k scipy_

test-installs: $(VENV)/.has-test
	$(BIN)/python tests/installs.py

# These packages ask pip for `autograd`, so they go in second: the check is that ours is still there.
$(COMPAT)/.has-compat: $(INSTALLED) Makefile
	$(PYTHON) -m venv $(COMPAT)
	$(COMPAT)/bin/python -m pip install --quiet --editable ".[scipy]" pytest
	$(COMPAT)/bin/python -m pip install --quiet lifelines xarray \
		ceviche==0.1.3 legume-gme==1.0.3 pymoo==0.6.2
	touch $@

# The survey pins its packages, so they have an environment of their own.
$(COMPAT)/survey/.has-packages: $(INSTALLED) tests/compat/survey_packages.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[scipy]" -r tests/compat/survey_packages.txt
	touch $@

test-compat: $(COMPAT)/.has-compat $(COMPAT)/survey/.has-packages
	OMP_NUM_THREADS=1 $(COMPAT)/bin/python tests/compat/hips_suite.py
	OMP_NUM_THREADS=1 $(COMPAT)/bin/python tests/compat/lifelines_fits.py
	OMP_NUM_THREADS=1 $(COMPAT)/bin/python tests/compat/dependents.py
	OMP_NUM_THREADS=1 $(COMPAT)/survey/bin/python tests/compat/survey.py

.PHONY: test-torch
test-torch: $(PEERS)/.has-peers
	OMP_NUM_THREADS=1 $(PEERS)/bin/python -m tests.nn.against_torch

# The fuzzers of views, writes, loops and native code, for much longer than `test` runs them.
test-fuzz: $(VENV)/.has-test
	OMP_NUM_THREADS=1 FUZZ_EXAMPLES=6000 NATIVE_EXAMPLES=300 LOOP_EXAMPLES=400 \
	$(BIN)/python -m pytest -q -n auto tests/compiler/loops/test_random_loops.py \
		tests/engine/mutation/test_odd_arrays.py tests/kernels/cpu/test_native_programs.py \
		tests/source/test_buffers_fuzz.py tests/_compiled/test_same_results.py tests/compiler/lower

# The random programs again, with the executor and each kernel built for AddressSanitizer.
ASAN = LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0
test-asan: $(VENV)/.has-test
	CC="gcc -fsanitize=address" $(ASAN) NATIVE_EXAMPLES=40 LOOP_EXAMPLES=40 \
	$(BIN)/python -m pytest -q -s tests/kernels/cpu/test_native_programs.py \
		tests/kernels/cpu/test_numerics.py tests/compiler/loops/test_random_loops.py \
		tests/compiler/loops/test_programs.py tests/compiler/lower/test_images.py

# Other Pythons, libraries and C compilers. Each has an environment from conda-forge, in VERSIONS.
# The environments are kept, so delete that folder to test the releases that have come out since.
PYTHONS ?= 3.14 3.15
OLDEST = "numpy==2.1.0" "scipy==1.14.0"
MKL = $(if $(filter x86_64,$(shell uname -m)),"libblas=*=*mkl")
CREATE = $(MAMBA) create --quiet --yes --override-channels --channel conda-forge \
	--prefix "$(abspath $(@D))"
PYTEST = bin/python -m pytest -q -n auto
NATIVE_TESTS = tests/kernels tests/ops tests/compiler/lower

.PHONY: test-versions test-oldest test-clang test-gcc has-mamba
.PRECIOUS: $(VERSIONS)/python-%/.has-test

test-versions: test-oldest $(PYTHONS:%=test-python-%) test-clang test-gcc

has-mamba:
	@command -v $(MAMBA) >/dev/null || { echo "This target makes its environments with" \
		"$(MAMBA), which was not found. Install micromamba, or name another program," \
		"as in: make test-versions MAMBA=conda" >&2; exit 1; }

# pip is given the old versions too, so that no other package makes it upgrade them.
$(VERSIONS)/oldest/.has-test: $(INSTALLED) | has-mamba
	test -d "$(@D)" || $(CREATE) "python==3.11.0" pip $(OLDEST) $(MKL)
	$(@D)/bin/python -m pip install --quiet --editable ".[test]" $(OLDEST)
	touch $@

$(VERSIONS)/python-%/.has-test: $(INSTALLED) | has-mamba
	test -d "$(@D)" || $(CREATE) python=$* pip
	$(@D)/bin/python -m pip install --quiet --editable ".[test]"
	touch $@

$(VERSIONS)/%/.has-compiler: | has-mamba
	rm -rf "$(@D)"
	$(CREATE) $*
	touch $@

# SciPy reads SCIPY_ARRAY_API once, when it is imported, so that setting needs a run of its own.
define run-suite
OMP_NUM_THREADS=1 $(<D)/$(PYTEST)
OMP_NUM_THREADS=1 SCIPY_ARRAY_API=1 $(<D)/$(PYTEST) tests/scipy
endef

test-oldest: $(VERSIONS)/oldest/.has-test
	$(run-suite)

test-python-%: $(VERSIONS)/python-%/.has-test
	$(run-suite)

# The fuzzers of the eager engine, in a copy whose compiled core is built for AddressSanitizer.
.PHONY: test-asan-core
test-asan-core: test-asan-core-oldest test-asan-core-python-$(lastword $(PYTHONS))

test-asan-core-%: $(VERSIONS)/%/.has-test
	rm -rf $(<D)/copy && mkdir $(<D)/copy
	cp -r autograd kernels tests README.md pyproject.toml setup.cfg setup.py $(<D)/copy
	cd $(<D)/copy && rm autograd/_compiled/*.so && CC=gcc CFLAGS="-O1 -fsanitize=address" \
		../bin/python setup.py --quiet build_ext --inplace
	cd $(<D)/copy && $(ASAN) PYTHONMALLOC=malloc OMP_NUM_THREADS=1 ../$(PYTEST) tests/_compiled \
		tests/engine/mutation tests/source/test_buffers_fuzz.py tests/core/test_interrupts.py \
		--deselect tests/core/test_interrupts.py::test_importing

# Other packages' own tests, with every call followed, on the oldest and the newest Python.
FOLLOWED ?= numpy.lib numpy.ma numpy.matrixlib numpy.polynomial scipy.integrate scipy.interpolate \
	networkx.classes networkx.algorithms.shortest_paths networkx.utils
.PHONY: test-followed
.PRECIOUS: $(VERSIONS)/followed-%/.has-packages

$(VERSIONS)/followed-%/.has-packages: $(INSTALLED) | has-mamba
	test -d "$(@D)" || $(CREATE) python=$* pip
	$(@D)/bin/python -m pip install --quiet --editable ".[scipy]" hypothesis networkx pytest
	touch $@

test-followed: test-followed-3.11 test-followed-$(lastword $(PYTHONS))

test-followed-%: $(VERSIONS)/followed-%/.has-packages
	OMP_NUM_THREADS=1 $(<D)/bin/python tests/compat/followed.py $(FOLLOWED) -m "not slow"

test-clang test-gcc: test-%: $(VERSIONS)/%/.has-compiler $(VENV)/.has-test
	OMP_NUM_THREADS=1 PATH="$(abspath $(<D))/bin:$$PATH" CC=$* AUTOGRAD_NATIVE=1 \
	$(VENV)/$(PYTEST) $(NATIVE_TESTS)

# CuPy and NVRTC install and import without a GPU. The oldest supported CuPy has a folder of its own.
$(CUDA)/.has-cuda: $(INSTALLED)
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

PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
BIN = $(VENV)/bin

.PHONY: demo test lint bench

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

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/mypy

bench: $(VENV)/.has-demo $(PEERS)/.has-peers
	$(BIN)/python benchmarks/run.py --peers $(PEERS)/bin/python

# Each target sets up all that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Packages are compiled as they are first used. Where that is not kept, every process takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo replay test lint benchmark

demo: .venv/local
	$(BIN)/agentsim demo

replay: .venv/base
	$(BIN)/agentsim demo --recorded -o demo-replay.db

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "agentsim needs Python 3.11 or later; name one with PYTHON=python3.11" >&2; exit 2; }
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/local: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[local]' || { echo "The packages could not be installed: is there a network?" \
		"'make replay' needs fewer, and replays a recording of the demo with no model." >&2; exit 1; }
	@touch .venv/base $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[local,ray,dev]'
	@touch .venv/base .venv/local $@

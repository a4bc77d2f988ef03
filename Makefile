# Every target installs what it needs into .venv. Choose the interpreter with PYTHON=...
PYTHON ?= python3
BIN := .venv/bin
# Two test workers with one BLAS thread each beat any other split of two cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: report test test-slow lint bench error-rates

report: .venv/with-core
	$(BIN)/conjugant suite --out out

test: .venv/with-test
	$(PYTEST) -m "not slow"

test-slow: .venv/with-test .venv/with-numpyro
	$(PYTEST) -m slow

lint: .venv/with-lint .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python benchmarks/run.py

error-rates: .venv/with-core
	$(BIN)/python benchmarks/false_alarms.py
	$(BIN)/python benchmarks/verify_false_alarms.py
	$(BIN)/python benchmarks/power.py
	$(BIN)/python benchmarks/algorithm_error_rates.py
	$(BIN)/python benchmarks/integral_error_rates.py

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Conjugant needs Python 3.12 or newer, but $(PYTHON) is %d.%d. Name a newer one: make PYTHON=python3.13 $(MAKECMDGOALS)" % sys.version_info[:2])'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	@touch $@

.NOTPARALLEL:

PYTHON ?= python3
BIN := .venv/bin
CLIS := tests/clis/node_modules/.installed

.PHONY: demo test lint clis generated bench

demo: .venv/.runtime
	$(BIN)/agent-flow demo

test: .venv/.dev clis
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without npm, the tests of the real CLIs are skipped, or fail if CI=true.
clis:
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory $(CLIS); else echo "npm is missing: not installing the agent CLIs"; fi

# Rewrites schemas/, artifacts/ and the state diagram from the code.
generated: .venv/.dev
	$(BIN)/python -m tests.support.generated

bench: .venv/.runtime
	$(BIN)/python benchmarks/classify.py
	$(BIN)/python benchmarks/crashes.py
	$(BIN)/python benchmarks/soak.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agent-flow needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.runtime

$(CLIS): tests/clis/package-lock.json
	cd tests/clis && npm ci --no-audit --no-fund --loglevel=error
	@touch $@

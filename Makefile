PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow check test-oldest

run: .venv/run-ready
	$(BIN)/harness run suites/quickstart.toml

test: .venv/dev-ready
	$(BIN)/pytest -n auto -m "not slow"

test-slow: .venv/dev-ready
	$(BIN)/pytest -n auto -m slow

check: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-oldest: .venv/dev-ready
	$(BIN)/pip install uv
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct -e ".[test]"
	.venv/oldest/bin/pytest -n auto

.venv/run-ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/dev-ready: .venv/run-ready
	$(BIN)/pip install -e ".[dev]" -e plugins/harness-openjij
	touch $@

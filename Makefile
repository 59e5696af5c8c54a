PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-full lint bench pin

demo: $(INSTALLED)
	$(BIN)/ucap-portal demo

test: $(INSTALLED)
	$(BIN)/pytest -q -m "not full"

test-full: test
	$(BIN)/pytest -q -m full
	TEST_SERVICES=postgresql $(BIN)/pytest -q -m "not full" tests/portal tests/processes

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	UCAP_DATA_DIR=.venv/lint-data $(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

# Pins the newest versions that pyproject.toml allows.
pin:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/pip freeze --exclude-editable > requirements.txt

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[dev]"
	touch $@

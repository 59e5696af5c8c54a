PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The tests of one file share its servers.
PYTEST := $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
# Slow, and about who may call or what a command prints rather than about SQL.
SAME_ON_BOTH := --ignore tests/portal/test_permissions.py --ignore tests/processes/test_site_commands.py
FAULT_SECONDS ?= 600

.PHONY: demo test test-full test-faults conformance lint bench pin

demo: $(INSTALLED)
	$(BIN)/ucap-portal demo

test: $(INSTALLED)
	$(PYTEST) -m "not full"

test-full: test
	$(PYTEST) -m full
	TEST_SERVICES=postgresql $(PYTEST) -m "not full" tests/portal tests/processes $(SAME_ON_BOTH)

test-faults: $(INSTALLED)
	TEST_FAULT_SECONDS=$(FAULT_SECONDS) $(BIN)/pytest -q -s tests/processes/faults

# Rewrites the lists of tests in docs/operators/conformance.md.
conformance: $(INSTALLED)
	$(BIN)/python -m tests.support.requirements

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

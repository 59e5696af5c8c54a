PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Many tests wait for a server, so four processes are quicker than two even on two cores.
TEST_PROCESSES ?= 4
# The tests of one file share its servers. tests/conftest.py puts the longest files first.
PYTEST := $(BIN)/pytest -q --numprocesses $(TEST_PROCESSES) --dist loadfile --no-loadscope-reorder
FAULT_SECONDS ?= 600

# Container images often set this, and then every process that a test starts compiles the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full test-slow test-postgresql test-faults conformance lint bench pin

demo: $(INSTALLED)
	$(BIN)/ucap-portal demo

test: $(INSTALLED)
	$(PYTEST) -m "not full and not slow"

test-full: test
	$(MAKE) --jobs 2 --output-sync --no-print-directory TEST_PROCESSES=3 test-slow test-postgresql

test-slow: $(INSTALLED)
	$(PYTEST) -m "full or slow"

test-postgresql: $(INSTALLED)
	TEST_SERVICES=postgresql $(PYTEST) -m "not full" tests/portal tests/processes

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

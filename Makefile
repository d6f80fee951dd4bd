PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find wikiflow -name '*.c' -o -name '*.h')

.PHONY: run test test-hadoop lint bench bench-hadoop fuzz test-install datasets clean

run: $(VENV)/built
	$(BIN)/wikiflow run intertime --dim user

test: $(VENV)/extra-test
	$(BIN)/pytest -n auto $(ARGS)

test-hadoop: $(VENV)/extra-test
	$(BIN)/python scripts/cluster.py --quick run $(BIN)/pytest $(or $(ARGS),tests/hadoop)

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/extra-test $(VENV)/extra-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

bench-hadoop: $(VENV)/extra-test
	$(BIN)/python scripts/cluster.py run $(BIN)/python benchmarks/hadoop.py $(ARGS)

fuzz: $(VENV)/extra-fuzz
	$(BIN)/python fuzz/run.py $(ARGS)

test-install: $(VENV)/extra-test
	scripts/check_install.sh $(BIN)/python

datasets: $(VENV)/built
	$(BIN)/python scripts/make_datasets.py

clean:
	rm -rf $(VENV) build dist *.egg-info
	find wikiflow -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/built
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find wikiflow -name '*.c' -o -name '*.h')

.PHONY: run test lint bench fuzz test-install datasets clean

run: $(VENV)/built
	$(BIN)/wikiflow run intertime --dim user

test: $(VENV)/extra-test
	$(BIN)/pytest -n auto $(ARGS)

lint: $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/extra-test $(VENV)/extra-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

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

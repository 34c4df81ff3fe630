PYTHON ?= python3
ENV := .venv
BIN := $(ENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark

demo: $(ENV)/.installed
	$(BIN)/penchant demo

test: $(ENV)/.installed-dev
	$(BIN)/pytest -n auto --dist loadgroup

lint: $(ENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(ENV)/.installed-dev
	$(BIN)/python benchmarks/speed.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(ENV)

$(ENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Penchant into $(ENV)"
	$(INSTALL) --editable .
	touch $@

$(ENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Penchant and its development tools into $(ENV)"
	$(INSTALL) --editable ".[dev]"
	touch $@ $(ENV)/.installed

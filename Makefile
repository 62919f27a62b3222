PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: reproduce demo test lint schemas install

demo: $(INSTALLED)
	$(BIN)/streamapp demo

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schemas: $(INSTALLED)
	for name in visit reward control decision change dead-letter; do \
		$(BIN)/streamapp schema $$name > deploy/schemas/$$name.json || exit; \
	done

reproduce: $(INSTALLED)
	$(BIN)/python -m streamapp.evaluation.reproduce out

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev]"
	touch $@

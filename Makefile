PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint fix fuzz wheel-test

install: .venv/.dev

.venv/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[$*]' torch==2.13.0
	touch $@

demo: .venv/.local
	$(BIN)/lqc-guard demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fix: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

fuzz: .venv/.dev
	$(BIN)/python -m pip install atheris
	$(BIN)/python -m fuzz $(ARGS)

wheel-test:
	PYTHON=$(PYTHON) bash .ci/wheel

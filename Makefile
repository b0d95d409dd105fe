PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
INSTALLED := .venv/.installed-$(EXTRAS)

.PHONY: install demo test test-cluster test-neural test-wheel test-all lint pins docs java

install: java $(INSTALLED)

# The same check as every job's, made before anything is downloaded.
java:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else \
		"nextcart needs Python 3.11 to 3.13. Name one, as in: make demo PYTHON=python3.12")'
	@PYTHONPATH=lib $(PYTHON) -m nextcart.spark.java

$(INSTALLED): pyproject.toml constraints.txt | java
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[$(EXTRAS)]'
	$(BIN)/nextcart jars > /dev/null
	touch $@

demo: install
	$(BIN)/nextcart demo

test: install
	$(BIN)/pytest -m 'not (cluster or neural or wheel or slow)'

test-cluster: install
	$(BIN)/pytest -m cluster

test-neural:
	$(MAKE) install EXTRAS=dev,neural
	$(BIN)/pytest -m neural

test-wheel: install
	$(BIN)/pytest -m wheel

test-all:
	$(MAKE) install EXTRAS=dev,neural
	command -v weed || test -x .venv/s3/bin/weed || micromamba create --yes --quiet --prefix $(CURDIR)/.venv/s3 --channel conda-forge seaweedfs
	PATH="$$PATH:$(CURDIR)/.venv/s3/bin" $(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pins:
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

docs: install
	$(BIN)/python docs/configuration.py > docs/configuration.md

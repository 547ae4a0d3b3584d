# Each target sets up its own virtual environment. It needs only Python 3.11 or later.
PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/demo/ready
	.venv/demo/bin/metaopt solve cocomo2 --algo haco-ba

test: .venv/test/ready
	.venv/test/bin/python -m pytest -n auto

lint: .venv/test/ready
	.venv/test/bin/ruff check .
	.venv/test/bin/ruff format --check .
	.venv/test/bin/lint-imports
	.venv/test/bin/mypy

.venv/test/ready: EXTRAS = [test]
.venv/%/ready: setup.cfg
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".$(EXTRAS)"
	touch $@

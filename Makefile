# Each target sets up its own virtual environment. It needs only Python 3.11 or later.
PYTHON ?= python3

# The installs compile no bytecode, so each module's first import must keep its own.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs portability

demo: .venv/demo/ready
	.venv/demo/bin/metaopt solve cocomo2 --algo haco-ba

test: .venv/test/ready
	.venv/test/bin/python -m pytest -n auto --dist worksteal

lint: .venv/test/ready
	.venv/test/bin/ruff check .
	.venv/test/bin/ruff format --check .
	.venv/test/bin/lint-imports
	.venv/test/bin/mypy

docs: .venv/docs/ready
	.venv/docs/bin/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

# For releases. It is slow, and needs the emulators that .ci/portability/run.py names.
portability:
	$(PYTHON) -m venv .venv/portability/tools
	.venv/portability/tools/bin/python -m pip install --quiet --disable-pip-version-check uv
	.venv/portability/tools/bin/python .ci/portability/run.py $(SYSTEMS)

.venv/test/ready: EXTRAS = [test]
.venv/docs/ready: EXTRAS = [docs]
.venv/%/ready: setup.cfg
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".$(EXTRAS)"
	touch $@

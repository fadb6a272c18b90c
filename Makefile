# Each target installs all that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
LABEL_STUDIO := label-studio==1.23.2

# uv compiles nothing as it installs. Without saved bytecode, every process takes several times as long to start.
unexport PYTHONDONTWRITEBYTECODE

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest

.PHONY: install demo run check test test-deployments lint redis browser

install: .venv/installed redis

demo: install .venv-label-studio/installed
	$(BIN)/popcat-backend demo

# make run LABELS='bottle cap'
run: install .venv-label-studio/installed
	$(BIN)/popcat-backend up $(addprefix --label=,$(LABELS))

# Lint, and the tests that need no model, server or browser.
check: lint
	$(PYTEST) --numprocesses 2 -m 'not model and not server'

# Three processes keep two cores busy, as the backend's tests wait much of the time.
test: lint install .venv-label-studio/installed browser
	$(PYTEST) --numprocesses 3 --dist loadgroup

# Slow, and not part of CI. CONTRIBUTING.md says what they need.
test-deployments: install .venv-label-studio/installed browser
	$(PYTEST) -rs tests/deployments

# backend/ is installed as popcat_backend, and mypy goes by folder names.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .tools/source && ln -sfn ../../backend .tools/source/popcat_backend
	PYTHONPATH=.tools/source $(BIN)/lint-imports --cache-dir .tools/imports
	MYPYPATH=.tools/source $(BIN)/mypy -p popcat -p popcat_backend -p benchmarks

redis:
	@scripts/install-program redis-server redis

browser:
	@scripts/install-program chromium chromium

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip install --quiet --python .venv --editable '.[dev]'
	touch $@

# Label Studio pins older versions of libraries that POPCat uses too.
.venv-label-studio/installed: | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv-label-studio
	$(UV) pip install --quiet --no-config --python .venv-label-studio $(LABEL_STUDIO)
	touch $@

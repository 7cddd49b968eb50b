PYTHON ?= python3
BIN := .venv/bin
DEMO_TEST := tests/muster/test_demo.py

# The tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check-deploy lint format pins redis test-programs

demo: .venv/installed redis
	@$(BIN)/muster demo

# Most tests wait on other processes, so four share two cores. The demo's figures are exact, so it runs alone.
test: .venv/installed test-programs
	$(BIN)/pytest -q -n 4 --dist worksteal --ignore $(DEMO_TEST)
	$(BIN)/pytest -q $(DEMO_TEST)

check-deploy: .venv/installed .tools/deploy/bin/kustomize
	PATH="$(CURDIR)/.tools/deploy/bin:$$PATH" $(BIN)/pytest -q tests/deploy/built_manifests.py

.tools/deploy/bin/kustomize:
	micromamba create -q -y -p "$(CURDIR)/.tools/deploy" -c conda-forge kustomize docker-compose

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

pins:
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml -o requirements.txt

redis:
	@scripts/need redis-server redis-server redis

test-programs: redis
	@scripts/need chromium chromium
	@scripts/need promtool prometheus
	@scripts/need openssl openssl
	@scripts/need curl curl

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Muster needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need ensurepip python3-venv
	@echo "Installing Muster and its libraries in .venv (about 1 GB, most of it ClickHouse)."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q --no-compile -r requirements.txt -e .
	@touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format pins redis

demo: .venv/installed redis
	@$(BIN)/muster demo

test: .venv/installed redis
	$(BIN)/pytest -q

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

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Muster needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need ensurepip python3-venv
	@echo "Installing Muster and its libraries in .venv (about 1 GB, most of it ClickHouse)."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q -r requirements.txt -e .
	@touch $@

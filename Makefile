PYTHON ?= python3
BIN := .venv/bin
DEMO_TEST := tests/muster/commands/test_demo.py
BENCH := $(BIN)/python -m benchmarks
BLACKBOX := .tools/blackbox/usr/bin/prometheus-blackbox-exporter
NGINX := .tools/nginx/usr/sbin/nginx

# The tests start hundreds of processes. Without cached bytecode, each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench-watch demo test test-fast bench bench-check bench-idle bench-watch bench-fleet bench-million bench-store check-deploy docs lint format pins redis test-programs

demo: .venv/installed redis
	@$(BIN)/muster demo

# Most tests wait on other processes, so four can run at once on two cores. The demo's test expects exact
# figures, so it runs alone. Collecting the tests first compiles the libraries once instead of four times.
test: .venv/dev-installed test-programs
	@$(BIN)/pytest -qq --collect-only >/dev/null || true
	$(BIN)/pytest -q -n 4 --dist worksteal --ignore $(DEMO_TEST)
	$(BIN)/pytest -q $(DEMO_TEST)

# This leaves out the Hypothesis tests too, because each of them tries a hundred examples.
test-fast: .venv/dev-installed
	$(BIN)/pytest -q -n 4 --dist worksteal -m 'not (service or slow or hypothesis)'

check-deploy: .venv/dev-installed .tools/deploy/bin/kustomize
	PATH="$(CURDIR)/.tools/deploy/bin:$$PATH" $(BIN)/pytest -q tests/deploy/built_manifests.py

.tools/deploy/bin/kustomize:
	micromamba create -q -y -p "$(CURDIR)/.tools/deploy" -c conda-forge kustomize docker-compose

# docs/reference/performance.md says what each part measures, and how long it takes.
bench: bench-check bench-idle bench-watch bench-fleet bench-million bench-store

bench-check: .venv/dev-installed $(BLACKBOX) $(NGINX) redis
	$(BENCH).check_cost
	$(BENCH).one_more
	$(BENCH).start_up

bench-idle: .venv/dev-installed redis
	$(BENCH).idle
	$(BENCH).idle --days 365
	$(BENCH).idle --command watch
	$(BENCH).idle --command watch --days 365

bench-watch: .venv/dev-installed redis
	$(BENCH).time_to_message

bench-fleet: .venv/dev-installed redis
	$(BENCH).fleet --endpoints 19200
	$(BENCH).fleet

bench-million: .venv/dev-installed redis
	$(BENCH).million
	$(BENCH).fleet --endpoints 1000000 --round-seconds 1800

# A benchmark exits with 1 when it is slower than its target. The leading dash lets the others run anyway.
bench-store: .venv/dev-installed
	-$(BENCH).analytics build/bench/30-days --rounds 3
	-$(BENCH).site build/bench/30-days --requests 100
	-$(BENCH).commands build/bench/30-days
	-$(BENCH).analytics build/bench/large --endpoints 300000 --days 1 --recomputes 0 --rounds 1
	-$(BENCH).site build/bench/large --requests 20
	-$(BENCH).commands build/bench/large --quick

# These packages are only unpacked, because installing one would start a service that anyone can reach.
$(BLACKBOX):
	mkdir -p .tools/blackbox
	cd .tools/blackbox && apt-get download -qq prometheus-blackbox-exporter && dpkg -x *.deb . && rm *.deb

$(NGINX):
	mkdir -p .tools/nginx
	cd .tools/nginx && apt-get download -qq nginx && dpkg -x *.deb . && rm *.deb

# Rewrites the tables in docs/reference that are made from the code.
docs: .venv/installed
	$(BIN)/python scripts/reference_tables.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy scripts
	$(BIN)/lint-imports

format: .venv/dev-installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

pins:
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml -o requirements.txt

redis:
	@scripts/need redis-server redis-server redis

.tools/s3/bin/minio:
	micromamba create -q -y -p "$(CURDIR)/.tools/s3" -c conda-forge minio-server

# Debian has no small S3 server. Without micromamba, put a `minio` on the PATH.
test-programs: redis $(if $(shell command -v minio),,.tools/s3/bin/minio)
	@scripts/need chromium chromium
	@scripts/need --no-service promtool prometheus
	@scripts/need --no-service prometheus-alertmanager prometheus-alertmanager
	@scripts/need openssl openssl
	@scripts/need curl curl
	@scripts/need jq jq
	@scripts/need ip iproute2 iproute
	@scripts/need node nodejs node
	@scripts/need npm npm
	@scripts/need faketime faketime libfaketime

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Muster needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need ensurepip python3-venv
	@$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | .venv/bin/pip
	@echo "Installing Muster and its libraries in .venv (about 1 GB, most of it ClickHouse)."
	@$(BIN)/pip install -q --no-compile -c requirements.txt -e .
	@touch $@

.venv/dev-installed: requirements.txt pyproject.toml | .venv/bin/pip
	@echo "Installing Muster, its libraries and the test and lint tools in .venv."
	@$(BIN)/pip install -q --no-compile -c requirements.txt uv
	@$(BIN)/uv pip install -q --python $(BIN)/python -r requirements.txt -e .
	@touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin
SEEDS ?= 1000
FIRST ?= 0

.PHONY: setup tools run cluster test latest lowest lint simulate faults bench

setup: .venv/with-dev

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("runwire needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Each target installs only the extras that it runs. `base` is none.
.venv/with-%: pyproject.toml constraints.txt | .venv/bin/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.$(if $(filter-out base,$*),[$*])'
	@touch $@

tools:
	.ci/install-tools

run: .venv/with-base
	$(BIN)/runwire demo

cluster: .venv/with-postgres .venv/with-metrics
	@$(BIN)/python -c 'from runwire_cli.harness.local_postgres import find; exit(not find("initdb"))' || $(MAKE) tools
	@exec $(BIN)/python -m runwire_cli.demo.cluster

test: setup
	$(BIN)/pytest --quiet --numprocesses 3 --dist worksteal $(ARGS)

# Users get the newest releases, not those of constraints.txt.
latest:
	test -d .venv-latest || $(PYTHON) -m venv .venv-latest
	.venv-latest/bin/pip install --quiet --disable-pip-version-check --upgrade --upgrade-strategy eager --editable '.[dev]'
	.venv-latest/bin/pytest --quiet --numprocesses 3 --dist worksteal tests/client/adapters tests/interop $(ARGS)

# And some get the oldest that pyproject.toml allows. Its bounds become pins, ahead of those of constraints.txt.
# Schemathesis and the Agents SDK need newer releases than those.
lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest --quiet --numprocesses 3 --dist worksteal \
		--ignore tests/broker/gateway/routes/test_openapi.py --ignore tests/client/adapters/openai_agents -k 'not openai_agents' $(ARGS)

.venv-lowest/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv-lowest
	sed '1,/^dependencies/d' pyproject.toml | grep -o '"[^"]*>=[0-9.]*' | sed 's/"//; s/\[.*\]//; s/>=/==/' \
		| awk -F== '!seen[$$1]++' - constraints.txt >.venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint .venv-lowest/pins.txt --editable '.[test]'
	@touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@if [ -d node_modules ]; then npm run lint; else echo 'Left out eslint and tsc. `make tools` installs them.'; fi

simulate: setup
	$(BIN)/python -m tests.simulation $(if $(SEED),--replay $(SEED),--seeds $(SEEDS) --first $(FIRST))

faults: setup
	$(BIN)/python -m tests.simulation.planted_faults

bench: setup .venv/with-bench
	$(BIN)/python -m benchmarks

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test versions lint format

demo: .venv/sim.installed  ## Train on a generated plant, and find its faults over MQTT
	$(BIN)/oddmote demo

test: .venv/dev.installed  ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile

versions: .venv/dev.installed  ## Run the daemons on the oldest libraries, and on Python 3.13
	.ci/versions

lint: .venv/dev.installed  ## Check style everywhere, and types in the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

format: .venv/dev.installed  ## Tidy the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# One stamp for each extra of pyproject.toml.
.venv/%.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable '.[$*]'
	touch $@

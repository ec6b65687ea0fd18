PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-wheel test-cluster lint bench

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $@

demo: install
	$(BIN)/plansweep run problem=cue_maze problem.n_actions=17 solver=efe solver.horizon=7
	$(BIN)/plansweep report results

test: install
	$(BIN)/pytest --quiet --numprocesses=2 --dist=worksteal

test-wheel:
	PYTHON=$(PYTHON) tests/wheel.sh

test-cluster: install
	$(BIN)/pytest --quiet -rs --numprocesses=2 --dist=loadfile tests/cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Hydra imports every plug-in that it can find, so this peer is kept out of the environment.
.venv/peers: | install
	$(BIN)/python -m pip install --quiet --no-deps --target $@ hydra-ray-launcher==1.2.2

bench: install .venv/peers
	$(BIN)/python -m benchmarks

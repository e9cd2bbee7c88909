PYTHON ?= python3
VENV ?= .venv
RUN := runs/pong-$(shell date +%Y%m%d-%H%M%S)
BIN := $(VENV)/bin
TORCH ?= torch

CORE_TESTS := tests/networks/test_equations.py tests/networks/files tests/handlers/replay tests/handlers/test_host_loop.py \
	tests/envs/test_atari.py tests/learners/test_dqn.py

.PHONY: run test test-core test-sb3 test-suites lint bench bench-gpu

run: $(VENV)/core
	$(BIN)/jaxcade train dqn pong --sticky 0 --stop-at-score 18 --steps 1000000 --out $(RUN)
	$(BIN)/jaxcade eval $(RUN) --video $(RUN)/pong.gif
	@echo "Look at $(RUN)/curve.png and $(RUN)/pong.gif"

test: $(VENV)/dev
	$(BIN)/pytest -q -n 2 --dist worksteal

test-core: $(VENV)/core
	$(BIN)/pip install -q hypothesis pytest pytest-xdist
	$(BIN)/pytest -q -n 2 --dist worksteal $(CORE_TESTS)

# Apart from `test`, as Stable-Baselines3 brings PyTorch.
test-sb3: $(VENV)/dev
	$(BIN)/pip install -q "$(TORCH)" -e ".[sb3]"
	$(BIN)/pytest -q -n 2 --dist worksteal tests/experiments/test_agent.py -k "stable_baselines or preprocessing"

# In a virtual environment of its own, as Craftax's pygame and MJX's MuJoCo clash with those of other extras.
test-suites:
	$(PYTHON) -m venv $(VENV)-suites
	$(VENV)-suites/bin/pip install -q -e ".[suites]" hypothesis pytest pytest-xdist
	$(VENV)-suites/bin/pytest -q -n 2 --dist worksteal tests/envs/test_suites.py

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/bench
	for name in step kernels dqn startup legacy_script a3c compiled minatar seeds environments arena; do \
		$(BIN)/python benchmarks/$$name.py || exit; \
	done

# It installs nothing, so it runs with the Python that you have set up for your accelerator.
bench-gpu:
	PYTHONPATH=. $(firstword $(wildcard $(BIN)/python) $(PYTHON)) benchmarks/gpu.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jaxcade needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/core: setup.py | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/dev $(VENV)/bench: setup.py | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$(@F)]"
	touch $@

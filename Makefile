PYTHON ?= python3
VENV ?= .venv
RUN := runs/pong-$(shell date +%Y%m%d-%H%M%S)
BIN := $(VENV)/bin
TORCH ?= torch
# Where UV names that program, it installs in place of pip, which is several times quicker.
install = $(if $(UV),$(UV) pip install -q --python $(1),$(1)/bin/pip install -q)
WORKERS ?= 2
pytest = $(1)/bin/pytest -q -n $(WORKERS) --dist worksteal

CORE_TESTS := tests/networks/test_equations.py tests/networks/files tests/handlers/replay tests/handlers/test_host_loop.py \
	tests/envs/test_atari.py tests/learners/test_dqn.py

.PHONY: run test test-all test-slow test-exhaustive test-sb3 test-suites test-suite-ids test-core test-lowest lint docs bench bench-gpu

run: $(VENV)/core
	$(BIN)/jaxcade train dqn pong --sticky 0 --stop-at-score 18 --minutes 4 --out $(RUN)
	$(BIN)/jaxcade eval $(RUN) --video $(RUN)/pong.gif
	@echo "Look at $(RUN)/curve.png and $(RUN)/pong.gif"

test: $(VENV)/dev
	$(call pytest,$(VENV)) -m "not slow"

test-all: test-slow test-exhaustive test-sb3 test-suites

test-slow: $(VENV)/dev
	$(call pytest,$(VENV)) -m "slow and not exhaustive"

test-exhaustive: $(VENV)/dev
	$(call pytest,$(VENV)) -m exhaustive

# Apart from the others, as Stable-Baselines3 and transformers bring PyTorch.
test-sb3: $(VENV)/dev
	$(BIN)/pip install -q "$(TORCH)"
	$(call install,$(VENV)) -e ".[sb3]" transformers
	$(call pytest,$(VENV)) tests/experiments/test_agent.py tests/envs/test_tensors.py tests/networks/language \
		-k "stable_baselines or preprocessing or test_tensors or transformers"

# In a virtual environment of its own, as Craftax's pygame and MJX's MuJoCo clash with those of other extras.
test-suites:
	$(PYTHON) -m venv $(VENV)-suites
	$(call install,$(VENV)-suites) -e ".[suites,kinetix]" hypothesis pytest pytest-xdist
	$(call install,$(VENV)-suites) --no-deps kinetix-env jax2d
	$(call pytest,$(VENV)-suites) tests/envs/test_suites.py -m "not exhaustive"

# Every id that those suites register, and Kinetix's random levels, which take far longer than the other tests.
test-suite-ids: test-suites
	$(call pytest,$(VENV)-suites) tests/envs/test_every_id.py tests/envs/test_suites.py -m exhaustive

test-core: $(VENV)/core
	$(call install,$(VENV)) hypothesis pytest pytest-xdist
	$(call pytest,$(VENV)) $(CORE_TESTS)

test-lowest:
	$(PYTHON) -m venv $(VENV)-lowest
	$(VENV)-lowest/bin/pip install -q uv hypothesis pytest pytest-xdist
	$(VENV)-lowest/bin/uv pip install -q --python $(VENV)-lowest --resolution lowest-direct -e .
	$(call pytest,$(VENV)-lowest) $(CORE_TESTS)

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/docs
	$(BIN)/mkdocs build
	@echo "Open site/index.html, or run $(BIN)/mkdocs serve to search it"

bench: $(VENV)/bench
	for name in step cpu_kernels dqn startup legacy_script a3c compiled minatar seeds environments arena; do \
		$(BIN)/python benchmarks/$$name.py || exit; \
	done

# It installs nothing, so it runs with the Python that you have set up for your accelerator.
bench-gpu:
	PYTHONPATH=. $(firstword $(wildcard $(BIN)/python) $(PYTHON)) benchmarks/gpu.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jaxcade needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/core: setup.py | $(BIN)/pip
	$(call install,$(VENV)) -e .
	touch $@

$(VENV)/dev $(VENV)/docs $(VENV)/bench: setup.py | $(BIN)/pip
	$(call install,$(VENV)) -e ".[$(@F)]"
	touch $@

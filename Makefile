PYTHON ?= python3
BIN := .venv/bin
# Each worker has a core, on which NumPy's further threads would only spin.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile
# Most tests wait for the compiler, whose older code generator for CPUs takes half as long. ResNets run twice as long with it.
QUICK_XLA := XLA_FLAGS=--xla_cpu_use_fusion_emitters=false
WITH_RESNETS := tests/test_manual_commands.py tests/test_launch.py tests/papers/test_resnet_command.py \
	tests/papers/test_resnet_processes.py tests/training/test_resnet.py tests/workflows/test_image_fit.py \
	tests/workflows/test_own_methods.py

.PHONY: demo test test-slow test-exhaustive lint docs dist check-accelerator benchmark benchmark-sweep benchmark-reading benchmark-aggregate benchmark-advise benchmark-resnet benchmark-neighbours benchmark-methods benchmark-text benchmark-winners

demo: .venv/has-dev
	$(BIN)/python -m labelsep.main --config=breast

test: .venv/has-dev .venv/has-embed
	$(QUICK_XLA) $(PYTEST) -m "not slow"

test-slow: .venv/has-dev .venv/has-embed .venv/has-oracles .venv/has-vit-oracle
	$(QUICK_XLA) $(PYTEST) -m "slow and not exhaustive" $(addprefix --ignore=,$(WITH_RESNETS))
	$(PYTEST) -m "slow and not exhaustive" --no-loadscope-reorder $(WITH_RESNETS)

test-exhaustive: .venv/has-dev
	$(BIN)/python -m pytest -m exhaustive --numprocesses=2

lint: .venv/has-dev .venv/has-embed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build

dist: .venv/has-dev
	$(BIN)/python -m build

check-accelerator: .venv/has-benchmarks
	$(BIN)/python benchmarks/check_accelerator.py

benchmark: benchmark-sweep benchmark-reading benchmark-aggregate benchmark-advise benchmark-resnet benchmark-neighbours

benchmark-sweep: .venv/has-benchmarks
	$(BIN)/python benchmarks/sweep_speed.py
	$(BIN)/python benchmarks/own_loss_speed.py

benchmark-reading: .venv/has-dev
	$(BIN)/python benchmarks/reading_speed.py

benchmark-aggregate: .venv/has-oracles
	$(BIN)/python benchmarks/aggregate_speed.py
	$(BIN)/python benchmarks/aggregate_small.py
	$(BIN)/python benchmarks/aggregate_accuracy.py
	$(BIN)/python benchmarks/aggregate_hard.py
	$(BIN)/python benchmarks/aggregate_gold.py
	$(BIN)/python benchmarks/aggregate_ratings.py
	$(BIN)/python benchmarks/labelling_loop.py

benchmark-advise: .venv/has-peers
	$(BIN)/python benchmarks/advise_simulated.py
	$(BIN)/python benchmarks/advise_single.py
	$(BIN)/python benchmarks/advise_real.py
	$(BIN)/python benchmarks/advise_speed.py
	$(BIN)/python benchmarks/advise_race.py

benchmark-resnet: .venv/has-benchmarks
	$(BIN)/python benchmarks/resnet_speed.py
	$(BIN)/python benchmarks/resnet_speed.py --model resnet34 --rounds 3

benchmark-neighbours: .venv/has-dev
	$(BIN)/python benchmarks/neighbours_speed.py

benchmark-methods: .venv/has-dev
	$(BIN)/python benchmarks/methods_real.py

benchmark-text: .venv/has-embed .venv/has-text-peer
	$(BIN)/python benchmarks/text_speed.py
	$(BIN)/python benchmarks/text_accuracy.py

benchmark-winners: .venv/has-dev
	$(BIN)/python benchmarks/winner_map.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "labelsep needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Installs the package with one of its extras.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing labelsep[$*] into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[$*]"
	@$(BIN)/python -m compileall -q labelsep
	@touch $@

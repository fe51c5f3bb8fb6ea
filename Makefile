PYTHON ?= python3.15
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo arms arms-equivariant arms-mixer test pytest lint

# Repeating it resumes; remove runs/demo to start afresh.
demo: $(INSTALLED)
	$(BIN)/python train.py experiment=tictacmoe out=runs/demo/moe
	$(BIN)/python train.py experiment=tictacmoe_attention out=runs/demo/moe-attention
	$(BIN)/python evaluate.py job=tictacmoe model=runs/demo/moe/model.ckpt out=runs/demo/moe-scores
	$(BIN)/python export_c64.py model=runs/demo/moe/model.ckpt out=runs/demo/c64
	$(BIN)/python train.py experiment=sudoku_quick out=runs/demo/quick
	$(BIN)/python evaluate.py job=sudoku model=runs/demo/quick/model.ckpt out=runs/demo/quick-scores
	$(BIN)/python evaluate.py job=sudoku out=runs/demo/shipped-scores

# The study of docs/arms.md. Repeating it resumes; JOBS=2 trains two runs at once.
JOBS ?= 1
ARMS := c_gold,ca_1a,ca_1b,p,q,q_no_observation,q_13_channels,q_augmented,energy
EXPERIMENT_equivariant := sudoku_arms
EXPERIMENT_mixer := sudoku_mixer

arms: arms-equivariant arms-mixer

arms-equivariant arms-mixer: arms-%: $(INSTALLED)
	$(BIN)/python train.py -m experiment=$(EXPERIMENT_$*) arm=$(ARMS) seed=0,1,2 out=runs/arms/$* \
		hydra/launcher=joblib hydra.launcher.n_jobs=$(JOBS)
	for steps in 10 128; do \
		$(BIN)/python evaluate.py job=sweep runs=runs/arms/$* decode=greedy decode.steps=$$steps \
			checkpoint=last 'baseline=[c_gold,q,ca_1a]' out=runs/arms/$*-$$steps-steps || exit; \
	done

# Side by side, since mypy uses one core.
test: $(INSTALLED)
	$(MAKE) --jobs=2 lint pytest

pytest: $(INSTALLED)
	$(BIN)/pytest --numprocesses=auto --dist=loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The pinned Python where the machine has it, and otherwise its default. pyenv's python3 fails beside a .python-version
# that names an absent version, so the default is resolved from the root directory.
PRINT_EXECUTABLE := -c 'import sys; print(sys.executable)'
PYTHON ?= $(shell python$$(cat .python-version) $(PRINT_EXECUTABLE) 2>/dev/null || (cd / && python3 $(PRINT_EXECUTABLE)))
export OTL_BENCH_DATA ?= $(CURDIR)/data

BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
PAPER := newsgroups sentiment newsgroups-hetero sentiment-hetero timing newsgroups-fgm newsgroups-gaussian \
	newsgroups-hetero-shuffled reuters
BEYOND := newsgroups-best sentiment-best newsgroups-hetero-best sentiment-hetero-best newsgroups-classic \
	sentiment-classic newsgroups-other newsgroups-four digits digits-ten codebook cdol synthetic \
	heart wine adult diabetes bank electricity occupancy bike activity covertype wisdm defects

.PHONY: demo reproduce beyond text images regression docs test test-results test-encoders lint bench

demo: .venv/.base
	$(BIN)/otl-bench run digits

reproduce: .venv/.base
	$(BIN)/otl-bench run $(PAPER)

beyond: .venv/.peers .venv/.capymoa
	$(BIN)/otl-bench run $(BEYOND)
	$(BIN)/python -m benchmarks.capymoa_peers
	$(BIN)/python -m benchmarks.tabular
	$(BIN)/python -m benchmarks.drift
	$(BIN)/python -m benchmarks.safety
	$(BIN)/python -m benchmarks.snapshots
	$(BIN)/python -m benchmarks.doc_tables

regression: .venv/.peers .venv/.capymoa
	$(BIN)/python -m benchmarks.numeric_labels
	$(BIN)/python -m benchmarks.snapshots
	$(BIN)/python -m benchmarks.doc_tables

text: .venv/.encoders
	$(BIN)/otl-bench run newsgroups-text sentiment-text

images: .venv/.encoders
	$(BIN)/otl-bench run office-caltech-images

docs: .venv/.test
	$(BIN)/python -m benchmarks.snapshots
	$(BIN)/python -m benchmarks.doc_tables
	$(BIN)/python -m benchmarks.doc_examples

test: .venv/.test
	$(PYTEST) -m 'not results'

test-results: .venv/.test
	$(PYTEST) -m results

test-encoders: .venv/.test .venv/.encoders
	$(BIN)/pytest tests_encoders

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev .venv/.capymoa
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	"$(PYTHON)" -m venv .venv

# CapyMOA needs Java, and an older pandas than otl-bench does.
.venv/.capymoa: | $(BIN)/pip
	$(BIN)/python -m venv .venv/capymoa
	.venv/capymoa/bin/pip install --quiet 'capymoa>=0.15'
	@touch $@

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.peers .venv/.encoders .venv/.test .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/.base

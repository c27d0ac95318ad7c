# The everyday tasks. Each installs what it needs into .venv first.

# gensim has no wheel for Python 3.14.
SUITS := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do $$python -c '$(SUITS)' 2>/dev/null && echo $$python && break; done)
VENV := $(CURDIR)/.venv
CAUE_HOME ?= $(CURDIR)/caue-home
MLFLOW_PORT ?= 5000
SIDE_BY_SIDE := --numprocesses 2 --dist loadfile
COMPILE_TAGGER := from caue_ehr.concepts.tagger import Tagger; Tagger.compile()

export CAUE_HOME
# .venv/java holds Java when it came from conda-forge.
export PATH := $(VENV)/bin:$(VENV)/java/bin:$(PATH)

.PHONY: help install demo test test-unit test-slow lint ui bench reader meanings java browser

help: ## List these tasks
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: .venv/installed java ## Install the package into .venv, and Java if it is missing

demo: install ## Build a synthetic corpus, train, evaluate and write a report
	"$(VENV)/bin/caue" demo --overwrite

test: lint java browser ## Lint, then run all but the slow tests (what CI runs)
	"$(VENV)/bin/pytest" -m "not slow" $(SIDE_BY_SIDE) $(ARGS)

test-unit: .venv/installed ## Run the quick tests, which start no Spark, Ray or browser
	"$(VENV)/bin/pytest" --unit $(SIDE_BY_SIDE) $(ARGS)

test-slow: install browser ## Run the cluster, database, failure, packaging and other long tests, and the demo on the lowest versions
	@deploy/install-system.sh postgresql
	"$(VENV)/bin/pytest" -m slow $(SIDE_BY_SIDE) $(ARGS)

lint: .venv/installed ## Check style, types and the direction of imports
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"
	"$(VENV)/bin/lint-imports"

ui: .venv/installed ## Serve the MLflow UI on http://127.0.0.1:5000
	"$(VENV)/bin/caue" ui --port $(MLFLOW_PORT)

bench: install ## Measure speed and memory, each beside its baseline
	"$(VENV)/bin/python" -m benchmarks $(ARGS)

reader: .venv/installed ## Train the built-in reader of status again, from the public sets in DATA=FOLDER
	"$(VENV)/bin/python" -m caue_ehr.concepts.status.retrain $(DATA)

meanings: .venv/installed ## Distil the word vectors that the default recipe starts from again
	"$(VENV)/bin/python" -m caue_ehr.recipes.pooled.distil_meanings

# torch goes first, so that no other package's range chooses its build.
.venv/installed: pyproject.toml constraints.txt
	@test -x "$(VENV)/bin/pip" || "$(PYTHON)" -c '$(SUITS)' 2>/dev/null || { echo "caue-ehr needs Python 3.11, 3.12 or 3.13. Name one with PYTHON=." >&2; exit 1; }
	test -x "$(VENV)/bin/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(VENV)/bin/pip" install --quiet "$$(grep '^torch==' constraints.txt)" --constraint constraints.txt
	"$(VENV)/bin/pip" install --quiet --editable ".[dev]" --constraint constraints.txt
	CAUE_HOME="$(VENV)/share/caue-ehr" "$(VENV)/bin/python" -c "$(COMPILE_TAGGER)"
	touch $@

java: .venv/installed
	@deploy/install-system.sh java

browser:
	@deploy/install-system.sh chromium

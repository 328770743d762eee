PYTHON ?= python3
BIN := .venv/bin
export SAM_CLI_TELEMETRY := 0
export UV_PYTHON_DOWNLOADS ?= never

STAGE ?= dev
# pyenv offers python3.13 only when asked for it.
SAM = AWS_EC2_METADATA_DISABLED=true PATH="$(CURDIR)/.venv-sam/bin:$$PATH" PYENV_VERSION=3.13 sam

.PHONY: install demo test lint test-browser test-built test-packaging test-small-model test-opt-in bench bench-research build deploy pins

install: .venv/runtime.done

.venv/runtime.done: requirements/runtime.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps -r requirements/runtime.txt -e .
	touch $@

.venv/dev.done: .venv/runtime.done requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps -r requirements/dev.txt
	@# ai-prophet, which only the tests use, replaces the arena SDK's `prophet` command with its own.
	$(BIN)/pip install --quiet --no-deps --force-reinstall -c requirements/runtime.txt prophet-arena
	touch $@

# SAM pins its own boto3, so it lives apart.
.venv-sam/done: requirements/sam.txt
	$(PYTHON) -m venv .venv-sam
	.venv-sam/bin/pip install --quiet --no-deps -r requirements/sam.txt
	touch $@

demo: install
	$(BIN)/foresay demo

# With bytecode kept, each process that a test starts need not compile the package again.
test: .venv/dev.done
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --dist worksteal \
		-m "not browser and not built and not packaging and not small_model and not opt_in"

test-browser: .venv/dev.done
	$(BIN)/pytest -q -m browser

build: .venv-sam/done
	$(SAM) validate --lint --region us-east-1
	$(SAM) build

# The same build for this machine's processor, with Lambda's own runtime client to run it and a sample forecaster.
.aws-sam/native/done: .venv-sam/done template.yaml $(shell find layers functions tests/aws/forecasters -type f -not -name '*.pyc')
	LAYER_MACHINE=$$(uname -m) FORECASTERS=$(CURDIR)/tests/aws/forecasters $(SAM) build --build-dir .aws-sam/native
	PYENV_VERSION=3.13 .venv-sam/bin/uv venv --quiet --no-project --python 3.13 .aws-sam/native/runtime
	.venv-sam/bin/uv pip install --quiet --python .aws-sam/native/runtime -r requirements/lambda-runtime.txt
	touch $@

test-built: .venv/dev.done build .aws-sam/native/done
	$(BIN)/pytest -q -m built

bench: .venv/dev.done .aws-sam/native/done
	$(BIN)/python -m benchmarks $(CASES)

bench-research: install
	$(BIN)/python -m benchmarks.research

deploy: .venv/dev.done .venv-sam/done
	PATH="$(CURDIR)/.venv-sam/bin:$$PATH" $(BIN)/python -m scripts.deploy --stage $(STAGE) $(if $(FORCE),--force)

test-packaging: .venv/dev.done
	$(BIN)/pytest -q -m packaging

# Each test says which variable names the Python that has its program, and skips without it.
test-opt-in: .venv/dev.done
	$(BIN)/pytest -q -m opt_in

# Needs llama-server on the PATH, and GGUF=path/to/weights.gguf.
test-small-model: .venv/dev.done
	$(if $(GGUF),,$(error name the model's weights, as in: make $@ GGUF=smollm2.gguf))
	SMALL_MODEL_GGUF="$(abspath $(GGUF))" $(BIN)/pytest -q -s -m small_model

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Existing pins are kept; add UPGRADE=--upgrade to move them.
COMPILE = uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE)
CLI_ONLY = awscrt click mwparserfromhell shellingham tomli-w typer uvicorn warcio
pins:
	$(COMPILE) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) requirements/dev.in -c requirements/runtime.txt -o requirements/dev.txt
	printf 'aws-sam-cli\nuv\n' | $(COMPILE) - -o requirements/sam.txt
	echo awslambdaric | $(COMPILE) - -o requirements/lambda-runtime.txt
	uv pip compile --quiet --python-version 3.13 --python-platform linux --no-header --no-annotate pyproject.toml \
		-c requirements/runtime.txt $(addprefix --no-emit-package=,$(CLI_ONLY)) -o layers/core/requirements.txt

VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: demo test lint wheel-test training-test flink-test schemas

demo: .venv/installed
	$(BIN)/scenesr demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Installs a wheel afresh, and runs the demo away from the checkout.
wheel-test:
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && $(PYTHON) -m venv "$$work/env" && \
	"$$work/env/bin/pip" wheel --quiet --no-deps --wheel-dir "$$work" . && cd "$$work" && \
	env/bin/pip install --quiet scenesr-*.whl && env/bin/scenesr demo && test -s demo/comparison.png

# Takes micromamba, since PyPI's PyTorch would bring gigabytes of CUDA. The timeout is set because
# Hugging Face's client overflows on an inherited one of more than 24 days.
training-test:
	[ -d .venv/training ] || micromamba create -q -y -p $(CURDIR)/.venv/training -c conda-forge python=$(VERSION) pip pytorch-cpu 'torchvision=*=cpu*'
	.venv/training/bin/python -m pip install --quiet --editable '.[train]' pytest
	HF_HUB_ETAG_TIMEOUT=3600 .venv/training/bin/python -m pytest --noconftest tests/training/test_whole_run.py

# Takes Java and Maven, and some minutes.
flink-test: .venv/installed-dev
	mvn -B -q -f deploy/flink/pom.xml dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/.venv/flink
	SCENESR_TEST_FLINK=$(CURDIR)/.venv/flink $(BIN)/pytest tests/deploy/test_flink.py

# This protoc is old enough for the protobuf that Beam's cloud extras resolve.
schemas:
	$(PYTHON) -m venv .venv/protoc
	.venv/protoc/bin/pip install --quiet grpcio-tools==1.81.0
	.venv/protoc/bin/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. schemas/*.proto

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

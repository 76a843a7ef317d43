PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint flink-test schemas

demo: .venv/installed
	$(BIN)/scenesr demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Takes Java and Maven, and some minutes.
flink-test: .venv/installed-dev
	mvn -B -q -f deploy/flink/pom.xml dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/.venv/flink
	SCENESR_TEST_FLINK=$(CURDIR)/.venv/flink $(BIN)/pytest tests/deploy/test_flink.py

# This protoc is old enough for the protobuf that Beam's cloud extras resolve.
schemas:
	$(PYTHON) -m venv .venv/protoc
	.venv/protoc/bin/pip install --quiet grpcio-tools==1.71.2
	.venv/protoc/bin/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. schemas/*.proto

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard server/livebeam_server/native/*/*.[ch])
PROTOS := $(wildcard protos/livebeam/v1/*.proto)
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(1) --pyi_out=$(1)
STUBS = $(call PROTOC,$(1)) $(PROTOS) && \
	$(BIN)/python -m grpc_tools.protoc -Iprotos --grpc_python_out=$(1) protos/livebeam/v1/service.proto

.PHONY: demo test test-peers lint stubs native bench

demo: $(VENV)/.base
	@$(BIN)/python examples/demo.py

test: $(VENV)/.base $(VENV)/.test
	$(BIN)/pytest --ignore=tests/peers

test-peers: $(VENV)/.test $(VENV)/.peers
	$(BIN)/pytest tests/peers

bench: $(VENV)/.test $(VENV)/.peers
	$(BIN)/python -m benchmarks.speed

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/buf lint protos
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(call STUBS,$$fresh) && \
	diff -r -x __init__.py -x __pycache__ "$$fresh/livebeam/v1" client/livebeam/v1 || \
	{ echo "The stubs differ from protos/: run 'make stubs'."; exit 1; }

stubs: $(VENV)/.lint
	$(call STUBS,client)

native: $(VENV)/.base

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.peers: $(VENV)/.%: pyproject.toml | $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

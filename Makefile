PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard server/livebeam_server/native/*/*.[ch])
PROTOS := $(wildcard protos/livebeam/v1/*.proto)
PROTOC := $(BIN)/python -m grpc_tools.protoc -Iprotos
# Writes the stubs, and all that follows from the options' declarations, under a folder.
GENERATE = mkdir -p $(1)/client && \
	$(PROTOC) --python_out=$(1)/client --pyi_out=$(1)/client $(PROTOS) && \
	$(PROTOC) --grpc_python_out=$(1)/client protos/livebeam/v1/service.proto && \
	$(BIN)/python -P protos/remove_version_checks.py $(1)/client/livebeam/v1 && \
	$(BIN)/python -P protos/generate_options.py $(1) && \
	$(BIN)/python -P protos/generate_openapi.py $(1)
RELEASED := protos/released.binpb
# These need Chromium, HAProxy, curl, grpcurl, Node, npm, espeak-ng, gettext, aapt2, an Arm compiler
# and QEMU: .ci/run installs them.
WITH_PROGRAMS := tests/packaging tests/gateway/browser tests/production/programs tests/native/arm tests/docs \
	tests/client/catalogues/programs tests/gateway/adapters/programs
# Each job runs servers of its own, with about 1 GB. A file's tests share theirs, so stay together.
JOBS ?= 2
PYTEST := $(BIN)/pytest --numprocesses=$(JOBS) --dist=loadfile

.PHONY: install demo data test test-peers test-programs test-benchmarks lint stubs surface bench

install: $(VENV)/.base

demo: install
	@$(BIN)/python examples/demo.py

data:
	$(PYTHON) -m benchmarks.fetch

test: install $(VENV)/.test
	$(PYTEST) $(addprefix --ignore=,tests/peers $(WITH_PROGRAMS))

# One job, since PyTorch uses every core.
test-peers: install $(VENV)/.test $(VENV)/.peers
	$(BIN)/pytest tests/peers

test-programs: install $(VENV)/.test $(VENV)/.programs
	$(PYTEST) $(WITH_PROGRAMS)

test-benchmarks: install $(VENV)/.test $(VENV)/.peers
	$(PYTEST) --dist=worksteal tests/benchmarks/runs.py

bench: install $(VENV)/.test $(VENV)/.peers
	$(PYTHON) -m benchmarks.fetch ntrex
	$(BIN)/python -m benchmarks.speed

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/buf lint protos
	$(BIN)/buf breaking --exclude-imports protos --against $(RELEASED)
	@$(BIN)/buf breaking --exclude-imports $(RELEASED) --config protos/buf.yaml --against protos || \
	{ echo "protos/ has additions: run 'make surface'."; exit 1; }
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(call GENERATE,$$fresh) && \
	(cd "$$fresh" && find . -type f) | xargs -I{} diff "$$fresh/{}" {} || \
	{ echo "Generated files are out of date: run 'make stubs'."; exit 1; }

stubs: $(VENV)/.lint
	$(call GENERATE,.)

surface: $(VENV)/.lint
	$(BIN)/buf breaking --exclude-imports protos --against $(RELEASED)
	$(BIN)/buf build protos --exclude-source-info --output $(RELEASED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

# The rest only add an extra's packages, so the extensions are not built again.
$(VENV)/.test $(VENV)/.lint $(VENV)/.peers $(VENV)/.programs: $(VENV)/.%: pyproject.toml | $(VENV)/.base
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))\
	['project']['optional-dependencies']['$*'], sep='\\n')" > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	@touch $@

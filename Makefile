PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
ENGINE ?= $(if $(shell command -v podman),podman,docker)
CACHE ?= $(HOME)/.cache/cloudidsd
PUBLIC ?= ../shared/data/captures/manifest.tsv

.PHONY: demo test lint bundles deb image check-deploy

demo: .venv/.installed
	$(BIN)/cloudidsd replay pcaps/demo.pcap.gz --home-net 198.18.0.1

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

deb: | $(BIN)/python
	$(BIN)/python -m deploy.deb

# HEALTHCHECK is not a part of the OCI format.
image: deb
	BUILDAH_FORMAT=docker $(ENGINE) build --file Containerfile --tag cloudidsd $(if $(BASE),--build-arg BASE=$(BASE)) .

# Needs root and the programs in docs/packaging.md.
check-deploy: deb
	$(PIP) --editable '.[dev,deploy]'
	$(BIN)/pytest --no-skips --verbose deploy/checks $(ARGS)

# Needs root and the programs in docs/lab.md.
bundles: .venv/.installed-dev $(CACHE)/train/manifest.tsv
	$(BIN)/python -m lab.bundles build $(CACHE)/train/manifest.tsv $(PUBLIC)

$(CACHE)/train/manifest.tsv: | .venv/.installed-dev
	$(BIN)/python -m lab record $(@D) --set train

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/.installed

# PYTHON only installs uv, so any version will do. uv finds or downloads PYTHON_VERSION.
PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
EXTRAS ?= dev
GPU ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)

# The uv on the PATH must support --excludes, and must not be in .venv, which may be replaced.
UV := $(shell command -v uv | grep -qv '/\.venv/' \
	&& uv pip install --help | grep -q -e --excludes && echo uv || echo .uv/bin/uv)
LOCAL_UV := $(filter-out uv,$(UV))

BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --constraints requirements.lock

.PHONY: run test test-fast check install gpu lock

run: .venv/installed-export
	$(BIN)/oneply bot --local --games 1

test: install
	$(BIN)/pytest -n auto

test-fast: install
	$(BIN)/pytest -m "not slow"

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

install: .venv/installed-$(EXTRAS)

# The CPU and GPU builds of ONNX Runtime own the same files, and an extra cannot remove a package.
gpu: .venv/pyvenv.cfg | $(LOCAL_UV)
	$(UV) pip uninstall --quiet --python .venv onnxruntime onnxruntime-gpu
	echo onnxruntime | $(INSTALL) --excludes - --editable ".[gpu]"

lock: | $(LOCAL_UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --universal --no-annotate \
		--python-version $(PYTHON_VERSION) --custom-compile-command "make lock" \
		--output-file requirements.lock

.venv/installed-%: .venv/pyvenv.cfg pyproject.toml requirements.lock | $(LOCAL_UV)
	$(INSTALL) --editable ".[$*]"
	$(if $(filter yes,$(GPU)),$(MAKE) gpu)
	@touch $@

# Replace a .venv whose interpreter is missing or is not PYTHON_VERSION.
ifeq ($(filter $(PYTHON_VERSION).%,$(shell $(BIN)/python --version 2>/dev/null)),)
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg: | $(LOCAL_UV)
	@echo "Creating .venv with Python $(PYTHON_VERSION)"
	@$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv >.setup.log 2>&1 || { \
		echo "Install Python $(PYTHON_VERSION): uv could not find or download it (see .setup.log)." >&2; \
		exit 1; }

# PYTHON runs in /, because a pyenv shim fails here if the version in .python-version is missing.
.uv/bin/uv:
	@echo "Installing uv into .uv"
	@(directory="$$PWD/.uv" && cd / && { \
		$(PYTHON) -m venv --clear "$$directory" && "$$directory/bin/pip" install uv \
		|| $(PYTHON) -m pip install --upgrade --target "$$directory" uv; }) >.setup.log 2>&1 || { \
		echo "Install uv (https://docs.astral.sh/uv/): $(PYTHON) could not (see .setup.log)." >&2; \
		exit 1; }

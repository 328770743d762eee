# Run by `sam build`. Needs uv and Python 3.13.
LAYER_MACHINE ?= aarch64
FORECASTERS ?= forecasters
TARGET = $(ARTIFACTS_DIR)/python
INSTALL = uv pip install --quiet --only-binary :all: --link-mode copy --python-version 3.13 \
	--python-platform $(subst arm64,aarch64,$(LAYER_MACHINE))-manylinux_2_34 --target "$(TARGET)"
export PYENV_VERSION = 3.13

build-CoreLayer:
	$(INSTALL) --no-deps -r requirements.txt
	echo foresay > "$(ARTIFACTS_DIR)/ours.txt"
	# Users' packages bring their dependencies, which must agree with ours.
	$(INSTALL) -r "$(FORECASTERS)/requirements.txt" -c requirements.txt --excludes $(ARTIFACTS_DIR)/ours.txt
	rm "$(ARTIFACTS_DIR)/ours.txt"
	cp -R foresay "$(TARGET)/"
	cp -R "$(FORECASTERS)" "$(TARGET)/forecasters"
	cd "$(TARGET)" && rm -rf bin foresay/cli foresay/__main__.py
	find "$(TARGET)" -type d \( -name __pycache__ -o -name tests \) -prune -exec rm -rf {} +
	# Lambda's disk is read-only, so what is not compiled here is compiled on every cold start.
	uv run --quiet --no-project --python 3.13 python -m compileall -q -j 0 --invalidation-mode unchecked-hash \
		-s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"

# The container image. See docs/docker.md.
ENGINE ?= docker
IMAGE ?= batchsim
BASE ?=
BUILD_FLAGS ?=
RUN_FLAGS ?=

.PHONY: image image-test image-pins

# podman's default format has no place for a health check.
image:
	BUILDAH_FORMAT=docker $(ENGINE) build $(BUILD_FLAGS) $(if $(BASE),--build-arg BASE=$(BASE)) \
		--file docker/Dockerfile --tag $(IMAGE) .

# Docker's containers live in its daemon's network, which a test in a network of its own could not reach.
image-test: image $(VENV)/.dev
	ENGINE='$(ENGINE)' IMAGE='$(IMAGE)' RUN_FLAGS='$(RUN_FLAGS)' \
		$(if $(findstring podman,$(ENGINE)),scripts/offline) $(BIN)/pytest -q tests/slow/test_image.py

image-pins: $(VENV)/.dev
	$(BIN)/uv pip compile --quiet --upgrade --python-version 3.11 --python-platform linux --no-annotate \
		--custom-compile-command 'make image-pins' --output-file docker/requirements.txt pyproject.toml

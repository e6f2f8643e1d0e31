# Checks of the package as its users get it. They install from the package index, so `make test` leaves them out.
PYTHONS ?= 3.11 3.12 3.13
UV := $(abspath $(BIN)/uv)
INSTALLED := UV=$(UV) PYTHON=$(abspath $(BIN)/python) tests/package/installed.sh

.PHONY: wheel package beside pythons lower-bounds

# By way of the source distribution, so that a file missing from either is noticed.
wheel: $(VENV)/.dev
	rm -rf dist
	$(UV) build --quiet --python $(BIN)/python

# The git URL installs the last commit.
package: wheel
	$(INSTALLED) "$(CURDIR)"/dist/*.whl
	$(INSTALLED) "batchsim @ git+file://$(CURDIR)@$$(git rev-parse HEAD)"

beside: wheel
	$(INSTALLED) "$(CURDIR)"/dist/*.whl 'apache-airflow>=3' apache-airflow-providers-amazon \
		apache-airflow-providers-google 'moto[server]'

pythons: $(PYTHONS:%=python-%)

# pyenv hides each version that it is not told to use.
python-%: $(VENV)/.dev
	PYENV_VERSION=$* $(UV) venv --quiet --clear --python $* .tools/$@
	$(UV) pip install --quiet --compile-bytecode --python .tools/$@ --editable '.[dev]'
	scripts/offline .tools/$@/bin/pytest -q -n auto

# The oldest dependencies that pyproject.toml allows, under today's test tools. An old certifi holds Oracle's SDK
# back at a version whose composite operations call a method that it lacks, so their test is left out.
lower-bounds: $(VENV)/.dev
	$(UV) venv --quiet --clear --python $(firstword $(PYTHONS)) .tools/$@
	$(UV) pip compile --quiet --python .tools/$@ --resolution lowest-direct --no-deps pyproject.toml >.tools/$@/pins.txt
	$(UV) pip install --quiet --compile-bytecode --python .tools/$@ --constraint .tools/$@/pins.txt --editable '.[dev]'
	scripts/offline .tools/$@/bin/pytest -q -n auto --deselect tests/oci/test_wire.py::test_the_sdks_composite_operations

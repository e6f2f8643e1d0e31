# The real OCI CLI. It pins its own version of the SDK, so it gets an environment of its own.
uv venv --quiet --python python "$1"
uv pip install --quiet --python "$1/bin/python" oci-cli

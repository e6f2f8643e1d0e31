# redun in an environment of its own, which does not have batchsim.
uv venv --quiet --python python "$1"
uv pip install --quiet --compile-bytecode --python "$1/bin/python" 'redun==0.44.1'

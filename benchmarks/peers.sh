# Installs each peer in an environment of its own under $1, and wrk.
command -v wrk >/dev/null || { apt-get update -qq && apt-get install -y -qq wrk; }
for peer in 'moto[server]' ministack localbatch; do
    home="$1/${peer%%[[]*}"
    uv venv --quiet --clear --python python "$home"
    uv pip install --quiet --compile-bytecode --python "$home/bin/python" "$peer"
done

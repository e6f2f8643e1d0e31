# podman, and a small Debian image made from the machine's own mirror, since no registry may be in reach.
mkdir -p "$1"
command -v podman >/dev/null || { apt-get update -qq && apt-get install -y -qq podman runc debootstrap; }
export STORAGE_DRIVER=vfs
podman image exists localhost/batchsim-base:bookworm || docker/debian-base.sh localhost/batchsim-base:bookworm

#!/bin/sh
# Makes a base image for podman from this machine's Debian mirror, where no image can be pulled. Needs root.
# Usage: docker/debian-base.sh NAME
set -eu
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root" "$mirror" >/dev/null

# Such a machine often reaches its package index through a private certificate authority.
bundle=/etc/ssl/certs/ca-certificates.crt
cp "$bundle" "$root$bundle"
printf '[global]\ncert = %s\n' "$bundle" >"$root/etc/pip.conf"

rm -f "$root"/var/cache/apt/archives/*.deb
tar -C "$root" -c . | podman import --change ENV=PATH=/usr/sbin:/usr/bin:/sbin:/bin - "$1"

"""Which addresses belong to the emulated services, and which to the user's own stand-ins."""

import re

GOOGLE = re.compile(r"(batch|logging)(\.mtls|\.[\w-]+\.rep|-\w+\.p)?\.googleapis\.com")
OCI = re.compile(r"([\w-]+\.)*osmh\.[\w.-]+")
LOCAL = re.compile(r"[\w-]+|[\w.-]+\.localhost|host\.docker\.internal|127(\.\d+){3}|::1")
"""Loopback, or a bare name such as that of a Compose service."""

"""The small estate that the tests work on, and the names of things in it."""

from datetime import UTC, datetime, timedelta

START = datetime(2030, 1, 1, tzinfo=UTC)
TENANCY = "ocid1.tenancy.oc1..batchsim"
DEV, TEST, PREVIEW = (f"ocid1.compartment.oc1..{name}" for name in ("dev", "test", "preview"))
BASE, EXTRA = (f"ocid1.osmhsoftwaresource.oc1..{name}" for name in ("base", "extra"))
WEB, TRIO, EMPTY = (f"ocid1.osmhmanagedinstancegroup.oc1..{name}" for name in ("web", "trio", "empty"))
UPDATE_TYPES = ["UPDATE_SECURITY", "UPDATE_BUGFIX", "UPDATE_ENHANCEMENT", "UPDATE_OTHER"]

ESTATE = {
    "compartments": [{"name": "dev"}, {"name": "test", "parent": "dev"}, {"name": "preview"}],
    "software_sources": [{"name": "base"}, {"name": "extra"}],
    "groups": [
        {"name": name, "compartment": "dev", "software_sources": ["base"], "autonomous": False}
        for name in ("web", "trio", "empty")
    ],
    "instances": [
        {"name": "web", "count": 10, "group": "web"},
        *({"name": f"in-{name}", "group": "trio", "compartment": name} for name in ("dev", "test", "preview")),
        {"name": "solo", "compartment": "dev", "autonomous": False, "updates": {"security": 3, "bugfix": 2}},
        {"name": "arm", "compartment": "test", "autonomous": False, "architecture": "AARCH64", "location": "EC2"},
    ],
}
"""None of it is autonomous, so no daily job gets in a test's way."""


def instance_id(name):
    return f"ocid1.instance.oc1..{name}"


SOLO, ARM = instance_id("solo"), instance_id("arm")


def at(**delta):
    return START + timedelta(**delta)

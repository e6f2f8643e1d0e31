"""Writes `schemas/aws/instance_types.json`: the EC2 types beyond the common ones of the catalogue.

The sizes are EC2's answers to DescribeInstanceTypes, as the installed moto has recorded them.
"""

import json
import re
from pathlib import Path

from moto.ec2.models.instance_types import INSTANCE_TYPES

from batchsim.sim.catalogue import _ec2, machines

TARGET = Path(__file__).parent.parent / "schemas" / "aws" / "instance_types.json"
NOT_IN_BATCH = re.compile(r"t\d|mac")


def entry(name, facts):
    """In the shape of the scenario's `aws.instanceTypes`."""
    vcpus, gib = facts["VCpuInfo"]["DefaultVCpus"], facts["MemoryInfo"]["SizeInMiB"] / 1024
    gpus = sum(each["Count"] for each in facts.get("GpuInfo", {}).get("Gpus", ()) if each["Manufacturer"] == "NVIDIA")
    memory = _ec2(name, vcpus, gib, gpus, 0).room.memory_mib
    architecture = "arm64" if "arm64" in facts["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"
    return {"name": name, "vcpus": vcpus, "memory": memory, "gpus": gpus, "architecture": architecture}


if __name__ == "__main__":
    names = sorted(name for name in INSTANCE_TYPES if name not in machines("aws") and not NOT_IN_BATCH.match(name))
    TARGET.write_text("[\n" + ",\n".join(json.dumps(entry(name, INSTANCE_TYPES[name])) for name in names) + "\n]\n")

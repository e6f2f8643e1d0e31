"""A container's properties: what Batch fills in, what it asks of a host, and how overrides change it."""

import re

from batchsim.aws.batch import guesses
from batchsim.aws.batch.errors import Refused, require
from batchsim.sim.catalogue import Need
from batchsim.wire.calls import Json

_LISTS = ("command", "environment", "volumes", "mountPoints", "ulimits", "resourceRequirements", "secrets")


def filled_in(container: Json, fargate: bool) -> Json:
    platform = {"fargatePlatformConfiguration": {"platformVersion": "LATEST"}} if fargate else {}
    return {key: [] for key in _LISTS} | platform | container


def need_of(container: Json) -> Need:
    amounts = {"VCPU": container.get("vcpus"), "MEMORY": container.get("memory"), "GPU": 0}
    for entry in container["resourceRequirements"]:
        kind, value = entry["type"], entry["value"]
        require(re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,3})?", value), guesses.BAD_NUMBER.format(value, kind))
        amounts[kind] = float(value)
    require(amounts["VCPU"], "vCPU is required.")
    memory = int(amounts["MEMORY"] or 0)
    require(memory >= 4, f"Memory must be at least 4 Mib, got {memory} Mib.")
    return Need(round((amounts["VCPU"] or 0) * 1000), memory, int(amounts["GPU"] or 0))


def overridden(container: Json, overrides: Json) -> Json:
    merged = container | overrides
    for key, identity in (("environment", "name"), ("resourceRequirements", "type")):
        if key in overrides:
            merged[key] = list({entry.get(identity): entry for entry in container[key] + overrides[key]}.values())
    return merged


def substituted(command: list[str], parameters: dict[str, str]) -> list[str]:
    try:
        return [parameters[word[5:]] if word.startswith("Ref::") else word for word in command]
    except KeyError as missing:
        raise Refused(f"Unable to substitute value. No parameter found for reference {missing.args[0]}") from None

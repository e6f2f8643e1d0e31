"""What Batch demands of containers, and the room that they ask for."""

import re
from collections.abc import Sequence
from functools import lru_cache

from batchsim.aws.batch import guesses
from batchsim.aws.batch.errors import (
    Refused,
    forbid,
    require,
    require_at_most,
    require_between,
    require_distinct,
    require_one_of,
)
from batchsim.aws.protocols import present
from batchsim.sim.catalogue import Need
from batchsim.wire.calls import Json

# millicpus: MiB
_FARGATE_SIZES = {
    250: (512, 1024, 2048),
    500: range(1024, 4096 + 1, 1024),
    1000: range(2048, 8192 + 1, 1024),
    2000: range(4096, 16384 + 1, 1024),
    4000: range(8192, 30720 + 1, 1024),
    8000: range(16384, 61440 + 1, 4096),
    16000: range(32768, 122880 + 1, 8192),
    32000: (61440, 122880, 249856),
}
_WHOLE = re.compile(r"-?[0-9]{1,9}")
_AMOUNTS = {"VCPU": re.compile(r"-?[0-9]{0,9}\.?[0-9]{1,3}"), "MEMORY": _WHOLE, "GPU": re.compile(r"[0-9]{1,9}")}
_POD_AMOUNTS = {
    "cpu": re.compile(r"([0-9]{0,6}\.?[0-9]{1,3})(m?)"),
    "memory": re.compile(r"([0-9]{1,9})(Mi)"),
    "nvidia.com/gpu": re.compile(r"([0-9]{1,9})()"),
}
_ULIMITS = (
    "core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile", "nproc", "rss", "rtprio",
    "rttime", "sigpending", "stack",
)  # fmt: skip
_SYSTEMS = ("LINUX", *(f"WINDOWS_SERVER_{year}_{kind}" for year in (2019, 2022) for kind in ("CORE", "FULL")))
_NOT_ON_WINDOWS = ("linuxParameters", "privileged", "user", "ulimits", "readonlyRootFilesystem")


def check_container(container: Json, platform: str, multi_node: bool) -> None:
    require(container.get("image"), "ECS Container Image must be provided.")
    if not multi_node:
        forbid(container, ["instanceType"], "single-node jobs")
    if platform == "FARGATE":
        _check_no_legacy_amounts(container)
    else:
        require("fargatePlatformConfiguration" not in container, "fargatePlatformConfiguration not applicable for EC2.")
    for member, kind in (("vcpus", "VCPU"), ("memory", "MEMORY")):
        twice = container.get(member) and any(
            each["type"] == kind for each in container.get("resourceRequirements", ())
        )
        require(not twice, guesses.BOTH, member, f"{kind} in resourceRequirements")
    _check_task(container, [container], platform)


def check_ecs(properties: Json, platform: str) -> None:
    require_between("The number of taskProperties", len(properties["taskProperties"]), 1, 1)
    task = properties["taskProperties"][0]
    containers = task["containers"]
    _check_names(containers)
    require(any(each.get("essential", True) for each in containers), "At least one container must be set as essential")
    require_one_of("ipcMode", task.get("ipcMode"), ("host", "task", "none"))
    require_one_of("pidMode", task.get("pidMode"), ("host", "task"))
    require_one_of("networkMode", task.get("networkMode"), ("host",))
    inapplicable = {"FARGATE": ["ipcMode", "networkMode"], "EC2": ["networkMode", "platformVersion"]}
    forbid(task, inapplicable.get(platform, ["platformVersion"]), platform.replace("FARGATE", "Fargate"))
    by_name = {each.get("name"): each for each in containers}
    for container in containers:
        require(container["image"], "ECS Container Image must be provided.")
        require_between("startTimeout", container.get("startTimeout"), 2, 120 if platform == "FARGATE" else 2**31)
        for dependency in container.get("dependsOn", ()):
            name, condition = dependency.get("containerName", ""), dependency.get("condition", "")
            require(name in by_name, guesses.UNKNOWN_CONTAINER, name)
            require_one_of("condition", condition, ("START", "COMPLETE", "SUCCESS"))
            essential = by_name[name].get("essential", True)
            require(condition == "START" or not essential, guesses.ESSENTIAL_DEPENDENCY, condition)
    _check_task(task, containers, platform)


def check_eks(properties: Json) -> None:
    require("podProperties" in properties, guesses.REQUIRED, "podProperties")
    pod = properties["podProperties"]
    _check_names(pod.get("containers", ()))
    require_at_most("initContainers", pod.get("initContainers", ()), 10)
    require_one_of("dnsPolicy", pod.get("dnsPolicy"), ("Default", "ClusterFirst", "ClusterFirstWithHostNet"))
    volumes = [volume["name"] for volume in pod.get("volumes", ())]
    for container in (*pod["containers"], *pod.get("initContainers", ())):
        _check_variables(container.get("env", ()))
        require_one_of("imagePullPolicy", container.get("imagePullPolicy"), ("Always", "IfNotPresent", "Never"))
        for mount in container.get("volumeMounts", ()):
            require_one_of("volumeMounts.name", mount.get("name", ""), volumes)


def check_overrides(overrides: Json, platform: str) -> None:
    require(all(overrides.get("command", ())), guesses.EMPTY_WORD)
    _check_variables(overrides.get("environment") or overrides.get("env", ()))
    _check_no_duplicates(overrides)
    if platform == "FARGATE":
        _check_no_legacy_amounts(overrides)


def need(containers: Sequence[Json], platform: str) -> Need:
    """The sum over an ECS task's containers. `resourceRequirements` beats the older `vcpus` and `memory`."""
    given = tuple([(each["type"], each["value"]) for one in containers for each in one["resourceRequirements"]])
    return _need(given, containers[0].get("vcpus"), containers[0].get("memory"), platform, len(containers) > 1)


@lru_cache(maxsize=1024)
def _need(
    given: tuple[tuple[str, str], ...], old_vcpus: int | None, old_memory: int | None, platform: str, several: bool
) -> Need:
    totals: dict[str, float] = {}
    for kind, value in given:
        require(_AMOUNTS[kind].fullmatch(value), guesses.BAD_NUMBER, value, kind)
        totals[kind] = totals.get(kind, 0) + float(value)
    totals = present(VCPU=old_vcpus, MEMORY=old_memory) | totals
    require("VCPU" in totals, "vCPU is required.")
    vcpus, memory, gpus = totals["VCPU"], int(totals.get("MEMORY", 0)), int(totals.get("GPU", 0))
    if platform == "FARGATE":
        require("GPU" not in totals, "GPU is not applicable for Fargate.")
        valid = memory in _FARGATE_SIZES.get(round(vcpus * 1000), ())
        require(valid, "Fargate resource requirements ({:.2f} vCPU, {} MiB) not valid.", vcpus, memory)
    elif platform == "EC2":
        require(vcpus >= 1, "vCPU must be at least 1, got {:g}.", vcpus)
        require(several or vcpus == int(vcpus), guesses.BAD_NUMBER, f"{vcpus:g}", "VCPU")
    require(vcpus >= 0.25, guesses.BAD_NUMBER, f"{vcpus:g}", "VCPU")
    require(memory >= 4, "Memory must be at least 4 Mib, got {} Mib.", memory)
    return Need(round(vcpus * 1000), memory, gpus)


def pod_need(pod: Json, containers: Sequence[Json]) -> Need:
    """As Kubernetes counts it: the containers together, or the largest init container."""
    together = [sum(column) for column in zip(*map(_pod_container_need, containers), strict=True)]
    total = Need(*map(max, zip(together, *map(_pod_container_need, pod.get("initContainers", ())), strict=True)))
    require(total.millicpus, guesses.REQUIRED, "cpu")
    require(total.memory_mib, guesses.REQUIRED, "memory")
    return total


def _pod_container_need(container: Json) -> Need:
    limits, requests = (_pod_amounts(container.get("resources", {}).get(key, {})) for key in ("limits", "requests"))
    for kind in (kind for kind in limits if kind in requests):
        agree = limits[kind] >= requests[kind] if kind == "cpu" else limits[kind] == requests[kind]
        require(agree, guesses.LIMIT_AND_REQUEST, kind)
    return Need(*((limits | requests).get(kind, 0) for kind in _POD_AMOUNTS))


def _pod_amounts(given: dict[str, str]) -> dict[str, int]:
    amounts = {}
    for kind, value in given.items():
        found = _POD_AMOUNTS[kind].fullmatch(value) if kind in _POD_AMOUNTS else None
        amounts[kind] = round(float(found[1]) * (1000 if kind == "cpu" and not found[2] else 1)) if found else 0
        require(found and (kind != "cpu" or amounts[kind] % 250 == 0), guesses.BAD_VALUE, value, kind)
    return amounts


def _check_task(task: Json, containers: Sequence[Json], platform: str) -> None:
    """The rules for an ECS task. In `containerProperties`, the task's members are the container's."""
    runtime = task.get("runtimePlatform", {})
    if platform == "FARGATE":
        require(task.get("executionRoleArn"), "executionRoleArn is required for Fargate jobs.")
        require_between("sizeInGiB", task.get("ephemeralStorage", {}).get("sizeInGiB"), 21, 200)
    else:
        require("networkConfiguration" not in task, "networkConfiguration not applicable for EC2.")
        require(platform != "EC2" or "runtimePlatform" not in task, "runtimePlatform is not applicable for EC2.")
        forbid(task, ["ephemeralStorage"], platform)
    require_one_of(
        "operatingSystemFamily", runtime.get("operatingSystemFamily"), _SYSTEMS[: None if platform == "FARGATE" else 1]
    )
    windows = runtime.get("operatingSystemFamily", "LINUX") != "LINUX"
    require_one_of("cpuArchitecture", runtime.get("cpuArchitecture"), ("X86_64",) if windows else ("X86_64", "ARM64"))
    for volume in task.get("volumes", ()):
        if platform == "FARGATE":
            forbid(volume.get("host", {}), ["sourcePath"], "Fargate")
        efs = volume.get("efsVolumeConfiguration", {})
        access = efs.get("authorizationConfig", {})
        if access.get("accessPointId") or access.get("iam") == "ENABLED":
            require(efs.get("transitEncryption") == "ENABLED", guesses.ENCRYPTION_NEEDED)
    for container in containers:
        require(len(container["image"]) <= 255, guesses.BAD_VALUE, container["image"], "image")
        _check_variables(container.get("environment", ()))
        _check_no_duplicates(container)
        logging, linux = container.get("logConfiguration", {}), container.get("linuxParameters", {})
        if container.get("secrets") or logging.get("secretOptions"):
            require(
                task.get("executionRoleArn"), "executionRoleArn cannot be empty when using secrets or secretOptions"
            )
        require_between("swappiness", linux.get("swappiness"), 0, 100)
        require_between("maxSwap", linux.get("maxSwap"), 0, 2**31)
        for ulimit in container.get("ulimits", ()):
            require_one_of("ulimits.name", ulimit["name"], _ULIMITS)
        if windows:
            forbid(container, _NOT_ON_WINDOWS, "Windows")
        if platform == "FARGATE":
            forbid(container, ["ulimits", "privileged"], "Fargate")
            require_one_of("logDriver", logging.get("logDriver"), ("awslogs", "splunk", "awsfirelens"))
            for member in ("devices", "maxSwap", "sharedMemorySize", "swappiness", "tmpfs"):
                require(not linux.get(member), "linuxParameter.{} is not allowed for Fargate.", member)


def _check_names(containers: Sequence[Json]) -> None:
    require(1 <= len(containers) <= 10, "Number of containers must be between 1 and 10")
    require_distinct([each.get("name") for each in containers], "Container names must be unique")


def _check_variables(variables: Sequence[Json]) -> None:
    for entry in variables:
        require(entry.get("name"), "Environment variable name is required.")
        require(not entry["name"].startswith("AWS_BATCH"), guesses.RESERVED_VARIABLE)


def _check_no_duplicates(container: Json) -> None:
    kinds = [entry["type"] for entry in container.get("resourceRequirements", ())]
    require_distinct(kinds, "Cannot provide duplicates in resourceRequirements.")


def _check_no_legacy_amounts(container: Json) -> None:
    for member in ("vcpus", "memory"):
        if container.get(member):
            raise Refused(f"{member} is not applicable for Fargate. Use resource requirements instead.")

"""A project's Compute Engine quotas, which are unlimited unless the scenario sets them."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from batchsim.google.machine_types import GPUS
from batchsim.google.machines import gpu_of
from batchsim.sim.fleet import Pool

if TYPE_CHECKING:
    from batchsim.google.cloud import Google

_PLAIN_CPU_SERIES = ("n1", "e2", "f1", "g1")


class Shortfall(NamedTuple):
    metric: str
    limit: int
    usage: int
    wanted: int


class Quotas:
    def __init__(self, cloud: Google) -> None:
        self._cloud = cloud
        self._vms: Counter[tuple[Pool, str]] = Counter()

    def count(self, pool: Pool, gpu_type: str, change: int) -> None:
        self._vms[pool, gpu_type] += change
        if not self._vms[pool, gpu_type]:
            del self._vms[pool, gpu_type]

    def shortfall(self, pool: Pool, gpu_type: str) -> Shortfall | None:
        """The quota that one more such VM would exceed, if any."""
        limits = self._cloud.settings.quotas
        if not limits:
            return None
        for metric, wanted in self._charges(pool, gpu_type).items():
            if metric in limits:
                usage = sum(
                    count * self._charges(*vm).get(metric, 0)
                    for vm, count in self._vms.items()
                    if vm[0].region == pool.region or metric.endswith("_ALL_REGIONS")
                )
                if usage + wanted > limits[metric]:
                    return Shortfall(metric, limits[metric], usage, wanted)
        return None

    def _charges(self, pool: Pool, gpu_type: str) -> dict[str, int]:
        """Spot VMs draw on a preemptible quota where the project has one, and otherwise on the standard one."""

        def metric(standard: str, preemptible: str) -> str:
            return preemptible if pool.spot and preemptible in self._cloud.settings.quotas else standard

        machine = pool.machine
        vcpus = machine.room.millicpus // 1000
        cpu_metric = "CPUS" if machine.family in _PLAIN_CPU_SERIES else f"{machine.family.upper()}_CPUS"
        charges = {metric(cpu_metric, "PREEMPTIBLE_CPUS"): vcpus, "CPUS_ALL_REGIONS": vcpus, "INSTANCES": 1}
        if gpu := GPUS.get(gpu_of(machine, gpu_type)):
            charges[metric(gpu[1], f"PREEMPTIBLE_{gpu[1]}")] = charges["GPUS_ALL_REGIONS"] = machine.room.gpus
        return charges

"""How a compute environment finds room for a job, or why it cannot."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from batchsim.aws.batch import guesses
from batchsim.aws.batch.errors import require
from batchsim.sim.catalogue import Machine, Need, machines
from batchsim.sim.fleet import Pool, Shortage
from batchsim.sim.instances import Group, Instance
from batchsim.sim.outcome import Ending

if TYPE_CHECKING:
    from batchsim.aws.batch.environments import Environment

_BUNDLES = {
    "optimal": ("m6i", "c6i", "r6i", "c7i"),
    "default_x86_64": ("m6i", "c6i", "r6i", "c7i"),
    "default_arm64": ("m6g", "c6g", "r6g", "c7g"),
}


class Lack(IntEnum):
    """Why an environment cannot take a job. The lowest among a queue's environments is the queue's."""

    BUSY = 0
    CAPACITY = 1
    MAX_VCPUS = 2
    INSTANCE_SIZE = 3
    DISABLED = 4


class NoRoom(NamedTuple):
    lack: Lack
    environment: Environment
    machine: Machine | None = None
    shortage: Shortage | None = None


def machines_named(instance_types: Iterable[str]) -> list[Machine]:
    """The machines that types, families and bundles stand for, cheapest first."""
    catalogue = machines("aws").values()
    names = {name for given in instance_types for name in _BUNDLES.get(given, (given,))}
    for unknown in sorted(names - {name for machine in catalogue for name in (machine.name, machine.family)}):
        require(False, guesses.UNKNOWN_INSTANCE_TYPE.format(unknown))
    return [machine for machine in catalogue if machine.name in names or machine.family in names]


class Compute:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.sim = environment.region.sim
        scheduler = environment.region.scheduler
        self.group = Group(self.sim, environment.name, scheduler.instance_ready, scheduler.instance_gone)

    def configure(self) -> None:
        settings = self.environment.resources
        self._fargate = self.environment.fargate
        self._spot = settings.get("type", "").endswith("SPOT")
        self._max_millicpus = settings.get("maxvCpus", 0) * 1000
        self._best_fit = settings.get("allocationStrategy", "BEST_FIT") == "BEST_FIT"
        self._machines = machines_named(settings.get("instanceTypes", ()))
        self._candidates: dict[Need, list[Machine]] = {}
        self.group.idle_ms = 0 if self._fargate else None

    def room_for(self, need: Need) -> Instance | NoRoom:
        """A ready instance, or else a booting one, or else a new one."""
        environment, group = self.environment, self.group
        if not environment.enabled:
            return NoRoom(Lack.DISABLED, environment)
        if not self._fargate and (instance := group.find_room(need) or group.find_room(need, ready=False)):
            return instance
        candidates = self._candidates_for(need)
        if not candidates:
            return NoRoom(Lack.INSTANCE_SIZE, environment)
        # Only On-Demand BEST_FIT keeps strictly to maxvCpus; the others may pass it by one instance.
        strict = self._fargate or (self._best_fit and not self._spot)
        least = min(machine.room.millicpus for machine in candidates) if strict else need.millicpus
        if least > self._max_millicpus:
            return NoRoom(Lack.MAX_VCPUS, environment)
        no_room = NoRoom(Lack.BUSY, environment)
        for machine in candidates:
            if group.millicpus + (machine.room.millicpus if strict else 1) <= self._max_millicpus:
                pool = Pool(machine, self._spot, environment.region.name, f"{environment.region.name}a")
                shortage = self.sim.fleet.shortage_of(pool)
                if shortage is None:
                    instance_id = f"i-0{self.sim.streams.hex('instance ids', 16)}"
                    instance = group.launch(pool, instance_id, boot_ms=0 if self._fargate else None)
                    environment.region.hosts.add(instance, environment)
                    return instance
                if no_room.shortage is None:
                    no_room = NoRoom(Lack.CAPACITY, environment, machine, shortage)
        return no_room

    def close(self) -> None:
        for instance in list(self.group.instances):
            instance.lose(Ending.HOST_FAILED, "the deletion of its environment")

    def _candidates_for(self, need: Need) -> list[Machine]:
        if self._fargate:
            return [Machine("aws", "FARGATE", "FARGATE", need)]
        if need not in self._candidates:
            fitting = [machine for machine in self._machines if need.fits(machine.room)]
            self._candidates[need] = fitting[:1] if self._best_fit else fitting
        return self._candidates[need]

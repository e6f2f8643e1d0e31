"""Places RUNNABLE jobs: queues by priority, each from its head, on its environments in order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from batchsim.aws.batch.compute import Lack, NoRoom
from batchsim.sim.instances import Instance

if TYPE_CHECKING:
    from batchsim.aws.batch.environments import Environment
    from batchsim.aws.batch.job import BatchJob
    from batchsim.aws.batch.queues import Queue
    from batchsim.aws.batch.region import Region

_REASONS = {
    Lack.CAPACITY: "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - "
    "Service cannot fulfill the capacity requested for instance type [{}]",
    Lack.MAX_VCPUS: "MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE - "
    "CE(s) associated with the job queue cannot meet the CPU requirement of the job.",
    Lack.INSTANCE_SIZE: "MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT - The job resource requirement (vCPU/memory/GPU) "
    "is higher than that can be met by the CE(s) attached to the job queue.",
}


class Scheduler:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._sim = region.sim
        self._awake = False
        # A job that waits for a boot holds its room, so that one job launches one instance, but it is still RUNNABLE.
        self._booting: dict[Instance, dict[BatchJob, Environment]] = {}
        self._booked: dict[BatchJob, Instance] = {}
        self._blocked: dict[Queue, list[NoRoom]] = {}

    def wake(self) -> None:
        """Asks for a pass. Everything that happens before it shares that one pass."""
        if not self._awake:
            self._awake = True
            self._sim.clock.after(self._sim.takes(self._sim.timing.scheduling_ms), self._run_pass)

    def enqueue(self, job: BatchJob, front: bool = False) -> None:
        job.runnable_ms = self._sim.clock.now_ms
        job.move_to("RUNNABLE")
        self._add(job, front)

    def withdraw(self, job: BatchJob) -> None:
        job.spec.queue.waiting.pop(job, None)
        if instance := self._booked.pop(job, None):
            del self._booting[instance][job]
            instance.give_back(job.spec.need)
        self.wake()

    def instance_ready(self, instance: Instance) -> None:
        outranked = []
        for job, environment in self._release(instance).items():
            if self._outranked(job.spec.queue, environment):
                outranked.append(job)
            else:
                job.start_on(environment, instance)
        for job in reversed(outranked):
            self._add(job, front=True)
        self.wake()

    def instance_gone(self, instance: Instance) -> None:
        for job in reversed(self._release(instance)):
            self._add(job, front=True)
        self.wake()

    def why(self, job: BatchJob) -> list[str]:
        queue = job.spec.queue
        if instance := self._booked.get(job):
            return [f"Instance {instance.id} ({instance.pool.machine.name}) is booting for it."]
        head = next(iter(queue.waiting))
        lines = [f"It needs {job.spec.need}."]
        if head is not job:
            lines = [f'It is behind "{head.name}" ({head.id}) in queue "{queue.name}", which needs {head.spec.need}.']
        return lines + [self._explain(no_room) for no_room in self._blocked.get(queue, ())]

    def _explain(self, no_room: NoRoom) -> str:
        subject, settings = f'Environment "{no_room.environment.name}"', no_room.environment.resources
        if no_room.shortage and no_room.machine:
            return f"{subject} cannot launch {no_room.machine.name}. {no_room.shortage.explain(self._sim.clock.now_ms)}"
        return {
            Lack.BUSY: f"{subject} is full at maxvCpus={settings.get('maxvCpus')}. Wait, or raise maxvCpus.",
            Lack.MAX_VCPUS: f"{subject} has maxvCpus={settings.get('maxvCpus')}. Raise it or request fewer vCPUs.",
            Lack.INSTANCE_SIZE: f"{subject} has no instance type that large. Add one or request less.",
            Lack.DISABLED: f"{subject} is DISABLED. Enable it.",
        }[no_room.lack]

    def _add(self, job: BatchJob, front: bool) -> None:
        waiting = job.spec.queue.waiting
        waiting[job] = None
        if front:
            waiting.move_to_end(job, last=False)
        self.wake()

    def _release(self, instance: Instance) -> dict[BatchJob, Environment]:
        jobs = self._booting.pop(instance, {})
        for job in jobs:
            del self._booked[job]
            instance.give_back(job.spec.need)
        return jobs

    def _outranked(self, queue: Queue, environment: Environment) -> bool:
        return any(
            other.priority > queue.priority
            and environment in other.environments
            and any(each.environment is environment and each.lack <= Lack.CAPACITY for each in refusals)
            for other, refusals in self._blocked.items()
        )

    def _run_pass(self) -> None:
        self._awake = False
        self._blocked.clear()
        self._sim.fleet.stop_waiting(self.wake)
        queues = [queue for queue in self._region.queues.values() if queue.waiting]
        for queue in sorted(queues, key=lambda queue: -queue.priority):
            while queue.waiting and self._place(queue, next(iter(queue.waiting))):
                pass

    def _place(self, queue: Queue, job: BatchJob) -> bool:
        if job.runnable_ms == self._sim.clock.now_ms and self._sim.timing.scheduling_ms:
            self.wake()  # Let a poller see it RUNNABLE first.
            return False
        refusals = []
        for environment in queue.environments:
            room = environment.compute.room_for(job.spec.need)
            if isinstance(room, NoRoom):
                refusals.append(room)
                continue
            del queue.waiting[job]
            if room.ready:
                job.start_on(environment, room)
            else:
                room.take(job.spec.need)
                self._booting.setdefault(room, {})[job] = environment
                self._booked[job] = room
                if job.reason:
                    job.move_to("RUNNABLE")
            return True
        self._block(queue, job, refusals)
        return False

    def _block(self, queue: Queue, job: BatchJob, refusals: list[NoRoom]) -> None:
        self._blocked[queue] = refusals
        if any(refusal.shortage for refusal in refusals):
            self._sim.fleet.when_capacity_returns(self.wake)
        mildest = min(refusals, key=lambda refusal: refusal.lack)
        reason = _REASONS.get(mildest.lack, "").format(mildest.machine and mildest.machine.name) or None
        if reason != job.reason:
            job.move_to("RUNNABLE", reason)

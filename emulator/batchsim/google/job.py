"""A job's life: QUEUED, SCHEDULED, RUNNING, and one of its ends."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from batchsim.google import guesses, names, notifications, texts
from batchsim.google.index import STATE
from batchsim.google.machines import Demand, allocation_of, instance_policy_of
from batchsim.google.messages import Message, kind, to_bytes
from batchsim.google.obstacles import obstacle_of, why_impossible
from batchsim.google.task import Task
from batchsim.google.vms import Vms
from batchsim.sim.catalogue import Machine
from batchsim.sim.clock import Timer
from batchsim.sim.instances import Instance
from batchsim.sim.job import Job, Phase
from batchsim.sim.journal import Transition
from batchsim.sim.pacing import Watchable
from batchsim.sim.simulation import Change
from batchsim.sim.times import DAY

if TYPE_CHECKING:
    from batchsim.google.project import Region

MAX_QUEUED_MS = 2 * DAY
MAX_RUNNING_DAYS, MAX_RUNNING_DAYS_ON_LOAN = 14, 7
RETENTION_MS = 60 * DAY
LIVE = ("QUEUED", "SCHEDULED", "RUNNING")

_NO_LABELS: Mapping[str, str] = MappingProxyType({})


class JobEvent(NamedTuple):
    """A change of state with an optional remark or, without the states, only a remark."""

    time_ms: int
    before: str | None
    state: str | None
    remark: str = ""


class Dependency(NamedTuple):
    job: BatchJob
    wanted: str
    """SUCCEEDED, FAILED or FINISHED."""

    @property
    def met(self) -> bool:
        return self.job.result in (("SUCCEEDED", "FAILED") if self.wanted == "FINISHED" else (self.wanted,))


class BatchJob(Job):
    __slots__ = (
        "_at_end", "_deadline", "_dependencies", "_failure", "_labels", "_milli_ms", "_millicpus", "_obstacle",
        "_requeue", "_scheduling", "counts", "demand", "history", "machines", "priority", "project_id", "region",
        "result", "revision", "serial", "spec", "subscriptions", "task_count", "updated_ms", "vms",
    )  # fmt: skip

    cloud = "google"
    phases: ClassVar = {
        "QUEUED": Phase.WAITING,
        "SCHEDULED": Phase.STARTING,
        "RUNNING": Phase.RUNNING,
        "CANCELLATION_IN_PROGRESS": Phase.STOPPING,
        "DELETION_IN_PROGRESS": Phase.STOPPING,
        "SUCCEEDED": Phase.SUCCEEDED,
        "FAILED": Phase.FAILED,
        "CANCELLED": Phase.CANCELLED,
        "DELETED": Phase.CANCELLED,  # Ours: the API never shows such a job.
    }
    children: list[Task]

    def __init__(
        self, region: Region, project_id: str, job_id: str, spec: Message, demand: Demand, after: Sequence[Dependency]
    ) -> None:
        cloud = region.cloud
        sim = cloud.sim
        self.region = region
        self.project_id = project_id
        """As the caller wrote it, which may be the number."""
        self.spec = to_bytes(spec)
        """The Job message without its status and its update time."""
        self.demand = demand
        self.priority: int = spec.priority
        self.task_count: int = spec.task_groups[0].task_count
        self.subscriptions = notifications.subscriptions_of(spec)
        self.serial = sim.journal.order
        self.updated_ms = sim.clock.now_ms
        self.revision = 0
        """Rises with every change in what GetJob shows."""
        self.history: list[JobEvent] = []
        self.counts: dict[str, int] = {}
        self.machines: tuple[Machine, ...] = ()
        self.vms: Vms | None = None
        self.result: str | None = None
        """The state in which it ended, which a later deletion does not change."""
        self._labels = dict(spec.labels) if spec.labels else _NO_LABELS
        self._dependencies = after
        self._at_end: list[Callable[[], None]] | None = None
        self._failure: str | None = None
        self._obstacle: str | None = None
        self._requeue: Timer | None = None
        self._scheduling: Change | None = None
        self._milli_ms = self._millicpus = 0
        super().__init__(sim, spec.uid, job_id, "QUEUED")
        self.children = []
        self._deadline: Timer | None = sim.clock.after(MAX_QUEUED_MS, self._queued_too_long)
        cloud.jobs[self.id] = region.jobs[job_id] = self
        cloud.tasks_to_come += self.task_count
        region.unfinished[self] = None
        region.index.add(self)
        region.project.index.add(self)
        if spec.logs_policy.destination == spec.logs_policy.CLOUD_LOGGING:
            region.project.logged[self.id] = self
        if after:
            for dependency in after:
                if not dependency.job.result:
                    dependency.job.at_end(self._admit_soon)
            self._admit_soon()
        else:
            self._admit()

    # What it is.

    @property
    def labels(self) -> Mapping[str, str]:
        return self._labels

    @property
    def full_name(self) -> str:
        return f"projects/{self.project_id}/locations/{self.region.name}/jobs/{self.name}"

    @property
    def numbered_name(self) -> str:
        """The form that events and the names of tasks have."""
        return f"projects/{self.region.project.number}/locations/{self.region.name}/jobs/{self.name}"

    @property
    def group_name(self) -> str:
        return f"{self.numbered_name}/taskGroups/{names.GROUP}"

    @property
    def vm_name(self) -> str:
        return f"{self.id}-{names.GROUP}-0-{self.id.replace('-', '')[-5:-1]}"

    @property
    def vms_wanted(self) -> int:
        demand = self.demand
        pack = demand.task_pack(demand.shape.pools[0].machine) if demand.shape.pools else 1
        return min(demand.shape.max_vms, -(-demand.parallelism // pack))

    @property
    def millicpu_ms(self) -> int:
        """What its VMs have used so far."""
        return self._milli_ms + self._millicpus * self.sim.clock.now_ms

    def message(self) -> Message:
        return kind("Job").FromString(self.spec)

    def task(self, index: str) -> Task | None:
        plain = index.isascii() and index.isdecimal() and len(index) < 10 and index == str(int(index))
        return self.children[int(index)] if plain and int(index) < len(self.children) else None

    def scheduling(self) -> Watchable:
        """What a client waits for when it asks for tasks that do not exist yet."""
        if self.children or self.done:
            return self
        self._scheduling = self._scheduling or Change(self.sim)
        return self._scheduling

    def why(self) -> list[str]:
        if self.state not in LIVE:
            return []
        if waits := [f'"{each.job.name}" to be {each.wanted}' for each in self._dependencies if not each.met]:
            return [f"It waits for {' and '.join(waits)}."]
        if self._obstacle == "allowance":
            return ["The region's resource allowance is used up. Raise its limit, or wait for its next period."]
        if self._obstacle and (obstacle := obstacle_of(self)):
            return [obstacle.advice]
        booting = sum(not vm.ready for vm in self.vms.nodes) if self.vms else 0
        return [f"Its VMs are booting: {booting} of {self.machines[-1].name}."] if booting else []

    def events(self, transition: Transition) -> list[dict[str, Any]]:
        return notifications.of_job(self, transition)

    # On its way to a VM.

    def provision(self) -> bool:
        """Launches what it can. Says whether it now has all the VMs that it wants."""
        if self.state not in LIVE or self._failure:
            return True
        if not self.demand.shape.pools:
            self._change("SCHEDULED")
            self._close(why_impossible(self))
            return True
        if self.state == "QUEUED":
            if (self.sim.fleet.shortages or self.region.cloud.settings.quotas) and obstacle_of(self):
                return False
            self._schedule()
        assert self.vms
        self.vms.launch()
        if self.vms.nodes:
            self.sim.clock.cancel(self._requeue)
            self._requeue = None
        if self.vms.lacking:
            return False
        self._obstacle = None
        if self.reason:
            self._change(self.state, quiet=True)
        return True

    def hold(self, quiet: bool = False) -> None:
        """Says why it has too few VMs. With none at all, it goes back to the queue after a while."""
        if self.state not in LIVE or (self.state == "QUEUED" and self._requeue and not quiet):
            return
        obstacle = obstacle_of(self)
        if obstacle is None or (obstacle.kind == self._obstacle and not quiet):
            self._arm_requeue()
            return
        if self.state == "QUEUED" and not obstacle.keeps_queued:
            self._schedule(quiet)
        self._report(obstacle.kind, obstacle.description, quiet)
        self._arm_requeue()

    def _admit_soon(self) -> None:
        self._after_a_step(self._admit)

    def _admit(self) -> None:
        if self.state != "QUEUED" or self.vms:
            return
        for dependency in self._dependencies:
            if dependency.job.result and not dependency.met:
                self._finish("FAILED", guesses.DEPENDENCY_UNMET.format(dependency.job.name, dependency.wanted))
                return
        if not all(dependency.met for dependency in self._dependencies):
            return
        allowance = self.region.allowance
        if allowance and allowance.depleted:
            allowance.when_restored(self._admit)
            if self._obstacle != "allowance":
                self._report("allowance", guesses.ALLOWANCE_DEPLETED.format(self.id, allowance.name))
            return
        self._dependencies = ()
        self.region.project.queue.join(self)

    def _schedule(self, quiet: bool = False) -> None:
        self._change("SCHEDULED", quiet=quiet)
        if not self.vms:
            self._make_tasks()
            self.vms = Vms(self)
            if self._scheduling:
                self._scheduling.finish()

    def _make_tasks(self) -> None:
        count = self.task_count - len(self.children)
        self.region.cloud.tasks_to_come -= count
        self.counts["PENDING"] = self.counts.get("PENDING", 0) + count
        self.children += [Task(self, index) for index in range(len(self.children), self.task_count)]

    def _arm_requeue(self) -> None:
        """In the background and quietly, so that a loop of requeues costs a poller nothing."""
        if self.state == "SCHEDULED" and self.vms and not self.vms.nodes and not self._requeue:
            delay_ms = self.region.cloud.settings.requeue_after_ms
            self._requeue = self.sim.clock.after(delay_ms, self._go_back, background=True)

    def _go_back(self) -> None:
        self._change("QUEUED", via="SCHEDULED_PENDING_QUEUED", reason=self.reason, quiet=True)
        self._requeue = self.sim.clock.after(guesses.REQUEUED_FOR_MS, self._try_again, background=True)

    def _try_again(self) -> None:
        self._requeue = None
        self.hold(quiet=True)

    def _queued_too_long(self) -> None:
        if self.vms and self.vms.nodes:  # It has left the queue, unless these VMs are lost before a task runs.
            self._deadline = self.sim.clock.after(guesses.REQUEUE_AFTER_MS, self._queued_too_long)
            return
        if self.state == "SCHEDULED":
            self._change("QUEUED", via="SCHEDULED_PENDING_QUEUED", quiet=True)
        self._finish("FAILED", guesses.QUEUED_TOO_LONG)

    # While it has VMs.

    def vm_ready(self, instance: Instance) -> None:
        assert self.vms
        self.vms.ready(instance)

    def vm_gone(self, instance: Instance) -> None:
        assert self.vms
        self.vms.gone(instance)

    def meter(self, change_millicpus: int) -> None:
        self._millicpus += change_millicpus
        self._milli_ms -= change_millicpus * self.sim.clock.now_ms
        self.revision += 1
        self.region.millicpus += change_millicpus
        if self.region.allowance:
            self.region.allowance.record()

    def recount(self, before: str, state: str) -> None:
        counts = self.counts
        counts[before] -= 1
        counts[state] = counts.get(state, 0) + 1
        self.revision += 1

    def task_running(self) -> None:
        if self.state == "SCHEDULED" and self.vms and not self.vms.closed:
            self._change("RUNNING")
            days = MAX_RUNNING_DAYS_ON_LOAN if self._is_on_loan() else MAX_RUNNING_DAYS
            self._set_deadline(days * DAY, partial(self._finish, "FAILED", guesses.RAN_TOO_LONG.format(days)))

    def task_finished(self, task: Task, instance: Instance) -> None:
        vms = self.vms
        assert vms
        if task.state == "FAILED" and not self._failure:
            *_, last = task.status_events()
            self._failure = texts.TASK_FAILED_JOB.format(task.index, last.description)
        if vms.unfinished == 1 or (self._failure and self.region.cloud.settings.stops_on_task_failure):
            self._close(self._failure)
        vms.task_finished(instance)

    def grow_to(self, task_count: int) -> None:
        spec, added = self.message(), task_count - self.task_count
        group = spec.task_groups[0]
        self.task_count = group.task_count = task_count
        self.updated_ms = self.sim.clock.now_ms
        self.spec = to_bytes(spec)
        self.demand = self.demand._replace(parallelism=min(group.parallelism, task_count))
        self.revision += 1
        self.region.cloud.tasks_to_come += added
        if self.vms:
            self._make_tasks()
            self.vms.add_tasks(added)

    def _is_on_loan(self) -> bool:
        """Whether its VMs come from the Dynamic Workload Scheduler, which lends them for a week."""
        shape = self.demand.shape
        if shape.model != "STANDARD" or not shape.machine_type.startswith("a3-"):
            return shape.model == "FLEX_START"
        return bool(instance_policy_of(allocation_of(self.message())).reservation == "NO_RESERVATION")

    # Its end.

    def at_end(self, action: Callable[[], None]) -> None:
        self._at_end = self._at_end or []
        self._at_end.append(action)

    def begin_to_stop(self, state: str) -> None:
        """Moves to CANCELLATION_IN_PROGRESS or DELETION_IN_PROGRESS; `finish_stopping` does the rest."""
        if self.state != state:
            self._cancel_timers()
            if self.vms:
                self.vms.closed = True
            self.region.unfinished[self] = None
            self._change(state)

    def finish_stopping(self, state: str) -> None:
        if self.state == state == "CANCELLATION_IN_PROGRESS":
            self._finish("CANCELLED")
        elif self.state == state:
            self._finish("DELETED")
            self._remove()

    def forget(self) -> None:
        self.region.project.logged.pop(self.id, None)
        if self.state != "DELETION_IN_PROGRESS":
            self._remove()

    def _close(self, failure: str | None) -> None:
        """Starts nothing more, and ends a step later. Tasks that end in the same instant keep their own results."""
        if self.state in LIVE and not (self.vms and self.vms.closed):
            self._failure = failure
            if self.vms:
                self.vms.closed = True
            delay_ms = self.sim.takes(self.sim.timing.scheduling_ms)
            self._set_deadline(delay_ms, partial(self._finish, "FAILED" if failure else "SUCCEEDED", failure))

    def _finish(self, state: str, failure: str | None = None) -> None:
        self._cancel_timers()
        never_had_vms = self.state == "SCHEDULED" and not self.demand.shape.pools
        if self.vms:
            self.vms.closed = True
            if self.vms.unfinished:
                for task in self.children:
                    task.stop(f"the job's end as {state}")
            self.vms.group.terminate_all()
        if not self.result:
            self.result = state
            self.region.cloud.tasks_to_come -= self.task_count - len(self.children)
            if state != "DELETED" or self.id in self.region.project.logged:
                self.sim.retain(self, RETENTION_MS)
        self._change(state, "SCHEDULED_PENDING_FAILED" if never_had_vms else None, failure or "", failure)
        del self.region.unfinished[self]
        self.region.project.queue.reconsider()
        if self._scheduling:
            self._scheduling.finish()
        actions = self._at_end or ()
        self.vms, self._at_end, self._scheduling, self._dependencies = None, None, None, ()
        for action in actions:
            action()

    def _remove(self) -> None:
        region = self.region
        if region.cloud.jobs.pop(self.id, None):
            super().forget()
            del region.jobs[self.name]
            region.index.remove(self)
            region.project.index.remove(self)

    # Plumbing.

    def _change(
        self, state: str, via: str | None = None, remark: str = "", reason: str | None = None, quiet: bool = False
    ) -> None:
        """`via` is one of the passing states that only the events name."""
        now_ms, before, region = self.sim.clock.now_ms, self.state, self.region
        if via:
            self.history.append(JobEvent(now_ms, before, via))
        if state != before:
            self.history.append(JobEvent(now_ms, via or before, state, remark))
            self.updated_ms = now_ms
        self.revision += 1
        indexes = [index for index in (region.index, region.project.index) if index.shelves]
        for index in indexes:
            index.remove(self, STATE)
        self.move_to(state, reason)
        for index in indexes:
            index.add(self, STATE)

    def _report(self, obstacle: str, description: str, quiet: bool = False) -> None:
        self._obstacle = obstacle
        self.history.append(JobEvent(self.sim.clock.now_ms, None, None, description))
        self._change(self.state, reason=description, quiet=quiet)

    def _after_a_step(self, action: Callable[[], None]) -> None:
        self.sim.clock.after(self.sim.takes(self.sim.timing.scheduling_ms), action)

    def _set_deadline(self, delay_ms: int, action: Callable[[], None]) -> None:
        self._cancel_timers()
        self._deadline = self.sim.clock.after(delay_ms, action)

    def _cancel_timers(self) -> None:
        self.sim.clock.cancel(self._deadline)
        self.sim.clock.cancel(self._requeue)
        self._deadline = self._requeue = None

"""A job's life: from SUBMITTED, through its attempts, to SUCCEEDED or FAILED."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from batchsim.aws.batch import retries
from batchsim.aws.batch.hosts import Host
from batchsim.aws.batch.streams import DEFAULT_GROUP, Stream
from batchsim.scenario.commands import Program
from batchsim.sim.attempt import Attempt
from batchsim.sim.catalogue import Need
from batchsim.sim.instances import Instance
from batchsim.sim.job import Job, Phase
from batchsim.sim.outcome import Ending, Outcome
from batchsim.sim.times import DAY, SECOND
from batchsim.wire.calls import Json

if TYPE_CHECKING:
    from batchsim.aws.batch.definitions import Definition
    from batchsim.aws.batch.environments import Environment
    from batchsim.aws.batch.queues import Queue

RETENTION_MS = 7 * DAY
_KILLED = 137


@dataclass(slots=True)
class Spec:
    """A submission, merged with its definition."""

    queue: Queue
    definition: Definition
    container: Json
    need: Need
    parameters: dict[str, str]
    retry_strategy: Json | None
    timeout: Json | None
    tags: dict[str, str]
    depends_on: Sequence[Json]


class BatchAttempt(Attempt):
    """An attempt as the ECS task that it is."""

    __slots__ = ("environment", "order", "status_reason", "task_id")
    job: BatchJob

    def __init__(self, job: BatchJob, environment: Environment, instance: Instance, outcome: Outcome) -> None:
        super().__init__(job, instance, job.spec.need, outcome)
        self.environment = environment
        self.task_id = job.sim.streams.hex("task ids", 32)
        self.status_reason: str | None = None
        self.order = job.sim.journal.order
        environment.region.tasks[self.task_id] = self
        environment.region.streams.add(self)
        environment.region.streams.groups.add(DEFAULT_GROUP)

    @property
    def streams(self) -> list[Stream | None]:
        return [Stream(DEFAULT_GROUP, f"{self.job.definition}/default/{self.task_id}", self, True)]

    @property
    def task_arn(self) -> str:
        return self.environment.region.arn(f"task/{self.environment.cluster}/{self.task_id}", "ecs")

    @property
    def host_arn(self) -> str | None:
        return Host(self.instance, self.environment).arn if self.instance and self.platform != "FARGATE" else None

    @property
    def platform(self) -> str:
        return "FARGATE" if self.environment.fargate else "EC2"

    @property
    def containers(self) -> list[Json]:
        return [{"name": "default"}]

    @property
    def tags(self) -> dict[str, str]:
        return {}


class BatchJob(Job):
    __slots__ = ("blockers", "dependents", "rendered", "runnable_ms", "spec", "stop_reason", "terminated")

    cloud = "aws"
    phases: ClassVar = {
        "SUBMITTED": Phase.WAITING,
        "PENDING": Phase.WAITING,
        "RUNNABLE": Phase.WAITING,
        "STARTING": Phase.STARTING,
        "RUNNING": Phase.RUNNING,
        "SUCCEEDED": Phase.SUCCEEDED,
        "FAILED": Phase.FAILED,
    }
    attempts: list[BatchAttempt]  # type: ignore[assignment]

    def __init__(self, spec: Spec, name: str, dependencies: Sequence[BatchJob]) -> None:
        region = spec.queue.region
        self.spec = spec
        self.blockers = dependencies
        self.dependents: list[BatchJob] | None = None
        self.runnable_ms = 0
        self.stop_reason: str | None = None
        self.terminated = False
        self.rendered: object = None
        """Its DescribeJobs entry, kept until it changes."""
        sim = region.sim
        super().__init__(sim, sim.streams.uuid("job ids"), name, "SUBMITTED")
        region.jobs[self.id] = self
        spec.queue.jobs.append(self)
        spec.queue.unfinished[self] = None
        sim.clock.after(sim.takes(sim.timing.scheduling_ms), self._accept)

    @property
    def arn(self) -> str:
        return self.spec.queue.region.arn(f"job/{self.id}")

    @property
    def queue(self) -> str:
        return self.spec.queue.name

    @property
    def definition(self) -> str:
        return self.spec.definition.name

    @property
    def labels(self) -> Mapping[str, str]:
        return self.spec.tags

    def move_to(self, state: str, reason: str | None = None) -> None:
        self.rendered = None
        super().move_to(state, reason)

    def start_on(self, environment: Environment, instance: Instance) -> None:
        rules, container, number = environment.region.rules, self.spec.container, len(self.attempts) + 1
        variables = partial(self._variables, environment, number)
        program = Program(tuple(container["command"]), variables, container.get("image"))
        attempt = BatchAttempt(self, environment, instance, rules.outcome(rules.entry(self, number), program))
        self.move_to("STARTING")
        timing = self.sim.timing
        attempt.start(timing.fargate_start_ms if self.spec.definition.fargate else timing.container_start_ms)

    def attempt_started(self, attempt: Attempt) -> None:
        self.move_to("RUNNING")
        attempt.execute(attempt.outcome, attempt.exit)
        if self.spec.timeout and (seconds := self.spec.timeout.get("attemptDurationSeconds")):
            attempt.limit(seconds * SECOND)

    def attempt_ended(self, attempt: Attempt) -> None:
        attempt = self.attempts[-1]
        reason = attempt.status_reason = self._status_reason(attempt)
        self.spec.queue.region.scheduler.wake()
        strategy = self.spec.retry_strategy
        if attempt.exit_code == 0:
            self._finish("SUCCEEDED", reason)
        elif attempt.ending in (Ending.STOPPED, Ending.TIMED_OUT):
            attempt.exit_code = None if attempt.started_ms is None else _KILLED
            self._finish("FAILED", reason)
        elif (
            strategy
            and attempt.number < strategy["attempts"]
            and retries.allows_retry(strategy, attempt.exit_code, attempt.outcome.reason, reason)
        ):
            self.spec.queue.region.scheduler.enqueue(self, front=True)
        else:
            self._finish("FAILED", reason)

    def stop(self, reason: str, terminate: bool) -> None:
        """CancelJob, which does not reach a job that has started, or TerminateJob, which does."""
        started = self.state in ("STARTING", "RUNNING")
        if self.done or self.stop_reason is not None or (started and not terminate):
            return
        self.stop_reason, self.terminated, self.rendered = reason, terminate, None
        if started:
            self.attempts[-1].end(Ending.STOPPED, cause="TerminateJob")
        elif self.state != "PENDING":  # A job that waits for others fails only once they have ended.
            self.spec.queue.region.scheduler.withdraw(self)
            self._finish("FAILED", reason)

    def why(self) -> list[str]:
        if self.state == "PENDING":
            return [f"It waits for {', '.join(job.id for job in self.blockers if not job.done)}."]
        return self.spec.queue.region.scheduler.why(self) if self.state == "RUNNABLE" else []

    def forget(self) -> None:
        super().forget()
        del self.spec.queue.region.jobs[self.id]

    def _accept(self) -> None:
        if self.done:
            return
        if not self.blockers:
            self.spec.queue.region.scheduler.enqueue(self)
            return
        self.move_to("PENDING")
        for blocker in self.blockers:
            if not blocker.done:
                blocker.dependents = blocker.dependents or []
                blocker.dependents.append(self)
        self._check_later()

    def _check_later(self) -> None:
        self.sim.clock.after(self.sim.timing.scheduling_ms, self._check_dependencies)

    def _check_dependencies(self) -> None:
        if self.state != "PENDING":
            return
        all_ended = all(blocker.done for blocker in self.blockers)
        if self.stop_reason is not None:
            if all_ended:
                self._finish("FAILED", self.stop_reason)
        elif any(blocker.state == "FAILED" for blocker in self.blockers):
            self._finish("FAILED", "Dependent Job failed")
        elif all_ended:
            self.spec.queue.region.scheduler.enqueue(self)

    def _finish(self, state: str, reason: str | None) -> None:
        self.move_to(state, reason)
        del self.spec.queue.unfinished[self]
        self.sim.retain(self, RETENTION_MS)
        for dependent in self.dependents or ():
            dependent._check_later()
        self.blockers, self.dependents = (), None

    def _status_reason(self, attempt: BatchAttempt) -> str | None:
        if attempt.ending is Ending.EXITED:
            return attempt.outcome.status_reason or "Essential container in task exited"
        if attempt.ending is Ending.STOPPED:
            return self.stop_reason
        if attempt.ending is Ending.TIMED_OUT:
            return "Job attempt duration exceeded timeout"
        if self.spec.definition.fargate:
            return "Your Spot Task was interrupted."
        assert attempt.instance
        return f"Host EC2 (instance {attempt.instance.id}) terminated."

    def _variables(self, environment: Environment, number: int) -> dict[str, str]:
        return {entry.get("name", ""): entry.get("value", "") for entry in self.spec.container["environment"]} | {
            "AWS_BATCH_JOB_ID": self.id,
            "AWS_BATCH_JOB_ATTEMPT": str(number),
            "AWS_BATCH_JQ_NAME": self.queue,
            "AWS_BATCH_CE_NAME": environment.name,
        }

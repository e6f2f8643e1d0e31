"""Everything that Batch holds for one account in one region."""

from __future__ import annotations

from typing import TYPE_CHECKING

from batchsim.aws.batch.hosts import Hosts
from batchsim.aws.batch.scheduler import Scheduler
from batchsim.aws.batch.streams import Streams
from batchsim.scenario.rules import Rules
from batchsim.sim.simulation import Simulation

if TYPE_CHECKING:
    from batchsim.aws.batch.definitions import Definition
    from batchsim.aws.batch.environments import Environment
    from batchsim.aws.batch.job import BatchAttempt, BatchJob
    from batchsim.aws.batch.queues import Queue


class Region:
    def __init__(self, sim: Simulation, rules: Rules, account: str, name: str) -> None:
        self.sim = sim
        self.rules = rules
        self.account = account
        self.name = name
        self.partition = {"cn": "aws-cn", "us-gov": "aws-us-gov"}.get(name.rsplit("-", 2)[0], "aws")
        self.environments: dict[str, Environment] = {}
        self.queues: dict[str, Queue] = {}
        self.definitions: dict[str, list[Definition]] = {}
        """Each name's revisions, oldest first."""
        self.jobs: dict[str, BatchJob] = {}
        self.tasks: dict[str, BatchAttempt] = {}
        self.streams = Streams(self.tasks)
        self.hosts = Hosts()
        self.scheduler = Scheduler(self)

    def arn(self, resource: str, service: str = "batch") -> str:
        return f"arn:{self.partition}:{service}:{self.name}:{self.account}:{resource}"

    def name_in(self, reference: str, kind: str) -> str:
        """The name in a name or an ARN. An ARN of another account or region stays whole, and so finds nothing."""
        return reference.removeprefix(self.arn(f"{kind}/")) if reference.startswith("arn:") else reference

    def find_job(self, reference: str) -> BatchJob | None:
        return self.jobs.get(reference) or self.jobs.get(self.name_in(reference, "job"))

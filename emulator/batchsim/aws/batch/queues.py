"""Job queues."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

from batchsim.aws.batch import resources
from batchsim.aws.batch.environments import Environment
from batchsim.aws.batch.errors import Refused, require
from batchsim.aws.batch.operations import operation
from batchsim.wire.calls import Json

if TYPE_CHECKING:
    from batchsim.aws.batch.job import BatchJob
    from batchsim.aws.batch.region import Region


class Queue(resources.Resource):
    kind = "job-queue"
    healthy = "JobQueue Healthy"

    def __init__(self, region: Region, name: str) -> None:
        super().__init__(region, name, {})
        self.environments: list[Environment] = []
        self.jobs: list[BatchJob] = []
        self.unfinished: dict[BatchJob, None] = {}
        self.waiting: OrderedDict[BatchJob, None] = OrderedDict()
        """RUNNABLE jobs that have no room yet, head first."""

    @property
    def priority(self) -> int:
        return int(self.detail["priority"])

    def configure(self, body: Json, environments: list[Environment]) -> None:
        orders = sorted(entry["order"] for entry in body["computeEnvironmentOrder"])
        self.environments = environments
        self.detail = {
            "state": "ENABLED",
            "tags": {},
            "jobStateTimeLimitActions": [],
            "serviceEnvironmentOrder": [],
            "jobQueueType": "ECS_FARGATE" if environments[0].fargate else "ECS",
            **body,
            "jobQueueArn": self.arn,
            "computeEnvironmentOrder": [
                {"order": order, "computeEnvironment": environment.arn}
                for order, environment in zip(orders, environments, strict=True)
            ],
        }


def put_queue(region: Region, body: Json, declared: bool = False) -> Queue:
    name = body["jobQueueName"]
    require(resources.NAME.fullmatch(name), "Job Queue name should match a valid pattern.")
    environments = _environments(region, body.get("computeEnvironmentOrder", []))
    if not declared:
        resources.check_name_is_free(region.queues, name)
    queue = region.queues[name] = region.queues.get(name) or Queue(region, name)
    queue.configure(body, environments)
    queue.pass_through("CREATING", at_once=declared)
    return queue


@operation
def create_job_queue(region: Region, body: Json) -> Json:
    queue = put_queue(region, body)
    return {"jobQueueName": queue.name, "jobQueueArn": queue.arn}


@operation
def describe_job_queues(region: Region, body: Json) -> Json:
    return resources.describe(region, region.queues, Queue, body, "jobQueues")


@operation
def update_job_queue(region: Region, body: Json) -> Json:
    queue = resources.lookup(region, region.queues, Queue, body.pop("jobQueue"))
    queue.check_can_update()
    detail = queue.detail | body
    queue.configure(detail, _environments(region, detail["computeEnvironmentOrder"]))
    queue.pass_through("UPDATING")
    return {"jobQueueName": queue.name, "jobQueueArn": queue.arn}


@operation
def delete_job_queue(region: Region, body: Json) -> Json:
    queue = region.queues.get(region.name_in(body["jobQueue"], Queue.kind))
    if queue:
        queue.check_can_delete()
        for job in reversed(list(queue.unfinished)):
            job.stop("JobQueue deleted", terminate=True)
        queue.pass_through("DELETING", lambda: region.queues.pop(queue.name))
    return {}


def _environments(region: Region, order: list[Json]) -> list[Environment]:
    require(order, "computeEnvironmentOrder is required.")
    require(len(order) <= 3, "Only 3 environments are allowed in job queue request.")
    require(len({entry["order"] for entry in order}) == len(order), "Duplicate ComputeEnvironment order values.")
    environments = []
    for entry in sorted(order, key=lambda entry: entry["order"]):
        environment = region.environments.get(region.name_in(entry["computeEnvironment"], Environment.kind))
        if environment is None or environment.detail["status"] not in ("VALID", "UPDATING"):
            raise Refused("Compute Environments must be created and valid before attaching them to a job queue")
        environments.append(environment)
    require(len(set(environments)) == len(order), "Duplicate ComputeEnvironments within order list.")
    require(len({each.fargate for each in environments}) == 1, "Fargate and EC2 compute environments can not be mixed.")
    return environments

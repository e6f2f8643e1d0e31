"""SubmitJob."""

import re

from batchsim.aws.batch import containers, guesses, retries
from batchsim.aws.batch.definitions import active_definition
from batchsim.aws.batch.errors import Refused, require
from batchsim.aws.batch.job import BatchJob, Spec
from batchsim.aws.batch.operations import operation
from batchsim.aws.batch.queues import Queue
from batchsim.aws.batch.region import Region
from batchsim.wire.calls import Json

_JOB_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
_NOT_YET = frozenset({"arrayProperties", "nodeOverrides", "ecsPropertiesOverride", "eksPropertiesOverride"})


@operation
def submit_job(region: Region, body: Json) -> Json:
    require(_JOB_NAME.fullmatch(body["jobName"]), "Job name should match valid pattern")
    require(_NOT_YET.isdisjoint(body), f"batchsim does not simulate {', '.join(sorted(_NOT_YET))}.")
    retries.check_limits(body)
    definition = active_definition(region, body["jobDefinition"])
    queue = region.queues.get(region.name_in(body["jobQueue"], Queue.kind))
    if queue is None:
        raise Refused(guesses.QUEUE_NOT_FOUND.format(body["jobQueue"]))
    if not queue.enabled:
        raise Refused(guesses.QUEUE_NOT_ENABLED.format(queue.arn))
    if queue.environments[0].fargate != definition.fargate:
        capability = "FARGATE" if definition.fargate else "EC2"
        raise Refused(
            f"Job Queue is attached to Compute Environment that can not run Jobs with capability {capability}"
        )

    container, need = definition.container, definition.need
    if "containerOverrides" in body:
        container = containers.overridden(container, body["containerOverrides"])
        need = containers.need_of(container)
    parameters = definition.detail["parameters"] | body.get("parameters", {})
    command = containers.substituted(container["command"], parameters)
    spec = Spec(
        queue=queue,
        definition=definition,
        container=container if command == container["command"] else container | {"command": command},
        need=need,
        parameters=parameters,
        retry_strategy=body.get("retryStrategy") or definition.detail.get("retryStrategy"),
        timeout=body.get("timeout") or definition.detail.get("timeout"),
        tags=body.get("tags", {}),
        depends_on=body.get("dependsOn", ()),
    )
    job = BatchJob(spec, body["jobName"], _dependencies(region, body.get("dependsOn", ())))
    return {"jobArn": job.arn, "jobName": job.name, "jobId": job.id}


def _dependencies(region: Region, entries: list[Json]) -> list[BatchJob]:
    require(len(entries) <= 20, "Job cannot have more than 20 dependencies")
    found = []
    for entry in entries:
        job = region.find_job(entry.get("jobId", ""))
        if job is None:
            raise Refused(guesses.DEPENDENCY_NOT_FOUND.format(entry.get("jobId")))
        found.append(job)
    return found

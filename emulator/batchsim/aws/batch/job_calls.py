"""The calls that read and stop jobs."""

from batchsim.aws.batch import guesses, job_views, resources
from batchsim.aws.batch.errors import require
from batchsim.aws.batch.operations import operation
from batchsim.aws.batch.queues import Queue
from batchsim.aws.batch.region import Region
from batchsim.wire import paging
from batchsim.wire.calls import Json


@operation
def describe_jobs(region: Region, body: Json) -> Json:
    require(len(body["jobs"]) <= 100, "Maximum number of jobs supported is  100 .")
    jobs = [job for job in map(region.find_job, body["jobs"]) if job]
    region.sim.pacer.read(jobs)
    if region.sim.hidden:
        jobs = [job for job in jobs if not job.hidden]
    return {"jobs": [job.rendered or job_views.described(job) for job in jobs]}


@operation
def list_jobs(region: Region, body: Json) -> Json:
    require("jobQueue" in body, guesses.LIST_NEEDS_QUEUE)
    queue = resources.lookup(region, region.queues, Queue, body["jobQueue"])
    status, start = body.get("jobStatus", "RUNNING"), paging.position_of(body.get("nextToken"))
    if start is None:
        region.sim.pacer.read_list((queue, status), queue.unfinished)
    jobs = enumerate(queue.jobs[start:], start or 0)
    chosen = (pair for pair in jobs if pair[1].state == status and pair[1].id in region.jobs and not pair[1].hidden)
    return resources.paged(chosen, body, "jobSummaryList", job_views.summary, most=1000)


@operation
def cancel_job(region: Region, body: Json) -> Json:
    return _stop(region, body, terminate=False)


@operation
def terminate_job(region: Region, body: Json) -> Json:
    return _stop(region, body, terminate=True)


def _stop(region: Region, body: Json, terminate: bool) -> Json:
    if job := region.find_job(body["jobId"]):
        job.stop(body["reason"], terminate)
    return {}

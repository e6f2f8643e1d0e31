"""naive.py, corrected."""

import time

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError, HTTPClientError

POLL_SECONDS = 120
TRIES = 3
SUBMIT_TRIES = 10
MAX_RUNNABLE_SECONDS = 2 * 3600


class PipelineFailed(Exception):
    pass


def run_pipeline(run_id, steps):
    batch = boto3.client("batch", config=Config(retries={"mode": "standard", "total_max_attempts": 10}))
    once = boto3.client("batch", config=Config(retries={"total_max_attempts": 1}))
    for step in steps:
        for attempt in range(1, TRIES + 1):
            job = wait(batch, submit(batch, once, f"{run_id}-{step}-{attempt}"))
            if job["status"] == "SUCCEEDED":
                break
        else:
            raise PipelineFailed(f"{step} failed {TRIES} times: {job.get('statusReason')}")


def submit(batch, once, name):
    """After an error the job may exist all the same, so it looks for the name before it tries again."""
    for _ in range(SUBMIT_TRIES):
        try:
            return once.submit_job(jobName=name, jobQueue="pipeline", jobDefinition="step")["jobId"]
        except (ClientError, HTTPClientError) as error:
            last_error = error
        time.sleep(POLL_SECONDS)  # A new job can take a moment to be listed.
        found = batch.list_jobs(jobQueue="pipeline", filters=[{"name": "JOB_NAME", "values": [name]}])
        if found["jobSummaryList"]:
            return found["jobSummaryList"][0]["jobId"]
    raise PipelineFailed(f"{name} could not be submitted") from last_error


def wait(batch, job_id):
    deadline = time.monotonic() + MAX_RUNNABLE_SECONDS
    while True:
        time.sleep(POLL_SECONDS)
        (job,) = batch.describe_jobs(jobs=[job_id])["jobs"]
        if job["status"] in ("SUCCEEDED", "FAILED"):
            return job
        if job["status"] == "RUNNABLE" and time.monotonic() > deadline:
            batch.terminate_job(jobId=job_id, reason="No capacity in time")
            raise PipelineFailed(f"{job['jobName']} found no capacity")

"""Runs a pipeline's steps on AWS Batch, one after another. It has three classic bugs; careful.py has none of them."""

import time

import boto3
from botocore.config import Config

POLL_SECONDS = 120
TRIES = 3


class PipelineFailed(Exception):
    pass


def run_pipeline(run_id, steps):
    batch = boto3.client("batch", config=Config(retries={"mode": "standard", "total_max_attempts": 10}))
    for step in steps:
        for attempt in range(1, TRIES + 1):
            job = wait(batch, submit(batch, f"{run_id}-{step}-{attempt}"))
            # Bug 2: a job that lost its host has no exit code.
            if job["container"]["exitCode"] == 0:
                break
        else:
            raise PipelineFailed(f"{step} failed {TRIES} times")


def submit(batch, name):
    # Bug 1: when the answer is lost, boto3 sends the request again, and SubmitJob is not idempotent.
    return batch.submit_job(jobName=name, jobQueue="pipeline", jobDefinition="step")["jobId"]


def wait(batch, job_id):
    # Bug 3: without capacity, a job stays RUNNABLE for days.
    while True:
        time.sleep(POLL_SECONDS)
        (job,) = batch.describe_jobs(jobs=[job_id])["jobs"]
        if job["status"] in ("SUCCEEDED", "FAILED"):
            return job

"""The vendors' Python libraries, built as production code builds them. Runs under `batchsim run`."""

import asyncio
import json

import boto3
import google.auth
import oci
from google.cloud import batch_v1, logging
from googleapiclient import discovery

parent = f"projects/{google.auth.default()[1]}/locations/us-central1"
job = {"task_groups": [{"task_spec": {"runnables": [{"script": {"text": "true"}}]}}]}
batch_v1.BatchServiceClient().create_job(parent=parent, job_id="one", job=job)


def queues(**settings):
    return [queue["jobQueueName"] for queue in boto3.client("batch", **settings).describe_job_queues()["jobQueues"]]


def jobs(**settings):
    return [job.name for job in batch_v1.BatchServiceClient(**settings).list_jobs(parent=parent)]


async def jobs_async():
    return [job.name async for job in await batch_v1.BatchServiceAsyncClient().list_jobs(parent=parent)]


discovered = discovery.build("batch", "v1").projects().locations().jobs().list(parent=parent).execute()
hub = oci.os_management_hub.ScheduledJobClient(oci.config.from_file())
seen = {
    "boto3": queues(),
    "boto3 at the real address": queues(endpoint_url="https://batch.us-east-1.amazonaws.com"),
    "grpc": jobs(),
    "grpc.aio": asyncio.run(jobs_async()),
    "rest": jobs(transport="rest"),
    "discovery": [job["name"] for job in discovered["jobs"]],
    "logging": list(logging.Client().list_entries(filter_='labels.job_uid="none"')),
    "oci": hub.list_scheduled_jobs().data.items,
}
print(json.dumps(seen))

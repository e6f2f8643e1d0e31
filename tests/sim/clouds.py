"""One job's life on each cloud, through its real SDK, so that a test of the kernel runs against all three."""

import itertools
import json

import grpc
import oci
from botocore.exceptions import ClientError, ConnectionClosedError
from google.api_core.exceptions import GoogleAPICallError, NotFound
from google.auth.credentials import AnonymousCredentials
from google.cloud import batch_v1
from google.cloud.batch_v1.services.batch_service import transports
from requests import RequestException

from tests.google.support import PARENT, job_body
from tests.oci.estate import instance_id
from tests.oci.support import Hub
from tests.support import QUICKSTART, aws_client, describe, submit


class Aws:
    name, submits, reads = "aws", "SubmitJob", "DescribeJobs"
    states = ("SUBMITTED", "RUNNABLE", "STARTING", "RUNNING", "SUCCEEDED")
    running, stopped = "RUNNING", "FAILED"
    scenario = QUICKSTART

    def __init__(self, server):
        self.batch = aws_client("batch", server.url)

    def submit(self):
        return submit(self.batch)

    def state(self, job_id):
        """None for a job that does not show."""
        return next((job["status"] for job in self.batch.describe_jobs(jobs=[job_id])["jobs"]), None)

    def reason(self, job_id):
        return describe(self.batch, job_id).get("statusReason", "")

    def succeeded(self):
        return len(self.batch.list_jobs(jobQueue="default", jobStatus="SUCCEEDED")["jobSummaryList"])

    def stop(self, job_id):
        self.batch.terminate_job(jobId=job_id, reason="enough")


class GoogleRest:
    name, submits, reads = "google", "CreateJob", "GetJob"
    states = ("QUEUED", "SCHEDULED", "RUNNING", "SUCCEEDED")
    running, stopped = "RUNNING", "CANCELLED"
    scenario = {}  # noqa: RUF012

    def __init__(self, server):
        self.client = batch_v1.BatchServiceClient(transport=self.transport(server))
        self.numbers = itertools.count()

    def transport(self, server):
        return transports.BatchServiceRestTransport(host=server.url, credentials=AnonymousCredentials())

    def submit(self):
        job = batch_v1.Job.from_json(json.dumps(job_body()))
        return self.client.create_job(parent=PARENT, job_id=f"job-{next(self.numbers)}", job=job).name

    def state(self, name):
        try:
            return self.client.get_job(name=name, retry=None).status.state.name
        except NotFound:
            return None

    def reason(self, name):
        return self.client.get_job(name=name).status.status_events[-1].description

    def succeeded(self):
        return len(list(self.client.list_jobs({"parent": PARENT, "filter": 'status.state="SUCCEEDED"'})))

    def stop(self, name):
        self.client.cancel_job(name=name)


class GoogleGrpc(GoogleRest):
    def transport(self, server):
        return transports.BatchServiceGrpcTransport(channel=grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}"))


class Oci:
    name, submits, reads = "oci", "UpdatePackagesOnManagedInstance", "GetWorkRequest"
    states = ("ACCEPTED", "IN_PROGRESS", "SUCCEEDED")
    running, stopped = "IN_PROGRESS", None
    scenario = {"oci": {"instances": [{"name": "host", "count": 60, "autonomous": False}]}}  # noqa: RUF012

    def __init__(self, server):
        self.hub = Hub(server.url)
        self.numbers = itertools.count(1)

    def submit(self):
        return self.hub.update(instance_id(f"host-{next(self.numbers)}"))

    def state(self, request_id):
        try:
            return self.hub.get(request_id).status
        except oci.exceptions.ServiceError as error:
            if error.status != 404:
                raise
        return None

    def succeeded(self):
        return len(self.hub.listed(status=["SUCCEEDED"]))


CLOUDS = [Aws, GoogleRest, GoogleGrpc, Oci]


def outcome(call, *arguments):
    """The HTTP status that a call ends with, or "broken" for a connection that broke."""
    try:
        call(*arguments)
    except ClientError as error:
        return error.response["ResponseMetadata"]["HTTPStatusCode"]
    except GoogleAPICallError as error:
        return "broken" if error.message == "Socket closed" else error.code
    except oci.exceptions.ServiceError as error:
        return error.status
    except (ConnectionClosedError, RequestException, oci.exceptions.RequestException):
        return "broken"
    return 200

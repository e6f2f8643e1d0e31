"""In process: the pytest fixture, and one boto3 call."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import boto3
import pytest
import yaml
from botocore.awsrequest import AWSResponse

from batchsim import Emulator
from benchmarks.harness import Row, seconds

QUICKSTART = Path(__file__).parent.parent / "examples" / "quickstart.yaml"
RESOURCES = yaml.safe_load(QUICKSTART.read_text())["aws"]
TESTS = 40
CREDENTIALS = {"region_name": "us-east-1", "aws_access_key_id": "testing", "aws_secret_access_key": "testing"}


def rows():
    ours, motos = (_milliseconds_per_test(name) for name in ("test_with_batchsim", "test_with_moto"))
    yield Row("One pytest test: set up, submit, poll to the end", "ms", ours, "moto", motos, at_most=0.1)

    with Emulator(QUICKSTART, clock="manual"):
        batch = boto3.client("batch")
        job_id = batch.submit_job(jobName="job", jobQueue="default", jobDefinition="hello")["jobId"]
        answer = json.dumps({"jobs": batch.describe_jobs(jobs=[job_id])["jobs"]}).encode()
        ours = seconds(lambda: batch.describe_jobs(jobs=[job_id]), 1000)
    yield Row("One boto3 call", "µs", ours * 1e6, "boto3 with a canned answer", _floor(answer) * 1e6, at_most=1.5)

    for interval in (30, 0.01):
        ours = seconds(lambda interval=interval: _poll_for_two_hours(interval))
        yield Row(f"A two-hour job, polled every {interval} s", "ms", ours * 1e3, "real time", 7.2e6)


def _floor(body):
    def answer(request, **_):
        response = AWSResponse(request.url, 200, {}, None)
        response._content = body
        return response

    batch = boto3.client("batch", endpoint_url="http://127.0.0.1", **CREDENTIALS)
    batch.meta.events.register("before-send", answer)
    return seconds(lambda: batch.describe_jobs(jobs=["job"]), 1000)


def _poll_for_two_hours(interval):
    with Emulator({"aws": RESOURCES, "jobs": [{"attempts": [{"duration": "2h"}]}]}):
        _submit_and_poll(boto3.client("batch"), interval)


def _milliseconds_per_test(name):
    """The mean over a pytest run of its own, with set-up and teardown, after the first test has loaded the libraries.

    A median would be luck, because about every second test of moto's runs a full garbage collection.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::{name}", f"--junitxml={report}"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"AWS_DEFAULT_REGION": "us-east-1"})
        cases = ElementTree.parse(report).iter("property")
        began = [float(case.get("value")) for case in cases]
    return (began[-1] - began[1]) / (len(began) - 2) * 1e3


def _submit_and_poll(batch, interval):
    job_id = batch.submit_job(jobName="job", jobQueue="default", jobDefinition="hello")["jobId"]
    while (status := batch.describe_jobs(jobs=[job_id])["jobs"][0]["status"]) not in ("SUCCEEDED", "FAILED"):
        time.sleep(interval)
    assert status == "SUCCEEDED"


@pytest.mark.parametrize("_", range(TESTS))
def test_with_batchsim(batchsim, record_property, _):
    record_property("began", time.perf_counter())
    batchsim.load({"aws": RESOURCES})
    _submit_and_poll(boto3.client("batch"), 30)


@pytest.mark.parametrize("_", range(TESTS))
def test_with_moto(record_property, _):
    """The least that moto needs: an unmanaged environment spares it a network and instances. Its job ends at once."""
    from moto import mock_aws

    record_property("began", time.perf_counter())
    with mock_aws(config={"batch": {"use_docker": False}}):
        role = boto3.client("iam").create_role(RoleName="batch", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
        batch = boto3.client("batch")
        environment = batch.create_compute_environment(
            computeEnvironmentName="spot", type="UNMANAGED", serviceRole=role
        )
        order = [{"order": 1, "computeEnvironment": environment["computeEnvironmentArn"]}]
        batch.create_job_queue(jobQueueName="default", state="ENABLED", priority=1, computeEnvironmentOrder=order)
        batch.register_job_definition(**RESOURCES["jobDefinitions"][0])
        _submit_and_poll(batch, 0.001)

"""With moto and responses, whichever is entered first."""

from contextlib import ExitStack

import boto3
import pytest
import requests
import responses
from google.cloud import batch_v1
from moto import mock_aws
from moto.server import ThreadedMotoServer

from batchsim import Emulator
from tests.support import QUICKSTART, describe, submit
from tests.testing.support import PARENT, wait


@pytest.fixture(params=[1, -1], ids=["inside", "outside"])
def beside(request):
    with ExitStack() as stack:

        def enter(mock, scenario=QUICKSTART):
            emulator = Emulator(scenario)
            for each in [mock, emulator][:: request.param]:
                stack.enter_context(each)
            return emulator

        yield enter


def test_batch_is_ours_and_the_rest_is_motos(beside, no_connections):
    sim = beside(mock_aws())
    batch, s3, logs, sts = map(boto3.client, ["batch", "s3", "logs", "sts"])

    s3.create_bucket(Bucket="results")
    logs.create_log_group(logGroupName="app")
    logs.create_log_stream(logGroupName="app", logStreamName="main")
    role = sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/worker", RoleSessionName="test")
    job_id = submit(batch)
    wait(batch, job_id)
    stream = describe(batch, job_id)["container"]["logStreamName"]
    printed = logs.get_log_events(logGroupName="/aws/batch/job", logStreamName=stream)["events"]

    assert [event["message"] for event in printed] == ["hello"]
    assert logs.get_log_events(logGroupName="app", logStreamName="main")["events"] == []
    assert [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]] == ["results"]
    assert role["AssumedRoleUser"]["Arn"].endswith("assumed-role/worker/test")
    assert {call.operation for call in sim.calls()} == {"SubmitJob", "DescribeJobs", "GetLogEvents"}
    assert len(sim.calls("GetLogEvents")) == 1


@pytest.mark.batchsim(QUICKSTART)
@mock_aws
def test_ec2_is_ours_only_for_our_instances(batchsim, no_connections):
    submit(boto3.client("batch"))
    batchsim.advance("1m")
    ec2, (ours,) = boto3.client("ec2"), batchsim.instances()

    (reservation,) = ec2.describe_instances(InstanceIds=[ours.id])["Reservations"]

    assert reservation["Instances"][0]["InstanceLifecycle"] == "spot"
    assert ec2.describe_instances()["Reservations"] == []
    assert len(batchsim.calls("DescribeInstances")) == 1


def test_a_users_responses_mock_sees_only_its_own_calls(beside, no_connections):
    mock = responses.RequestsMock()
    mock.get("https://hooks.example.invalid/ping", body="pong")
    sim = beside(mock)

    assert list(batch_v1.BatchServiceClient(transport="rest").list_jobs(parent=PARENT)) == []
    assert requests.get("https://hooks.example.invalid/ping").text == "pong"
    assert (len(mock.calls), len(sim.calls())) == (1, 1)


def test_a_moto_server_is_reached_by_name_or_as_the_fallback():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    try:
        with Emulator(aws_fallback=url) as sim:
            boto3.client("logs", endpoint_url=url).create_log_group(logGroupName="direct")
            assert sim.calls() == []
            groups = boto3.client("logs").describe_log_groups(logGroupNamePrefix="dir")["logGroups"]
    finally:
        server.stop()

    assert [group["logGroupName"] for group in groups] == ["direct"]
    assert len(sim.calls()) == 1

import json
import multiprocessing
import os
import socket
import subprocess
import sys

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, ConnectionClosedError, ReadTimeoutError
from botocore.stub import Stubber

from batchsim import Emulator
from tests.support import QUICKSTART, describe, submit
from tests.testing.support import seconds_since, wait, with_fault

pytestmark = pytest.mark.usefixtures("no_connections")

NO_RETRIES = Config(retries={"total_max_attempts": 1})
BUILT_AT_IMPORT = boto3.Session().client("batch", region_name="eu-west-1")


def test_a_bare_client_needs_no_credentials_endpoint_or_socket(batchsim):
    batchsim.load(QUICKSTART)

    batch = boto3.client("batch")
    job_id = submit(batch)

    assert wait(batch, job_id) == "SUCCEEDED"
    assert describe(batch, job_id)["jobArn"] == f"arn:aws:batch:us-east-1:123456789012:job/{job_id}"


def test_a_client_built_at_import_follows_the_current_emulator():
    with Emulator(QUICKSTART) as outer:
        submit(BUILT_AT_IMPORT, "first")
        with Emulator(QUICKSTART) as inner:
            assert ":eu-west-1:" in describe(BUILT_AT_IMPORT, submit(BUILT_AT_IMPORT, "second"))["jobArn"]
        submit(BUILT_AT_IMPORT, "third")

    assert [job.name for job in outer.jobs()] == ["first", "third"]
    assert [job.name for job in inner.jobs()] == ["second"]


@pytest.mark.parametrize("built", ["before", "inside"])
@pytest.mark.parametrize(
    "variables",
    [
        {"AWS_PROFILE": "prod"},
        {"AWS_PROFILE": "role"},
        {"AWS_PROFILE": "sso"},
        {"AWS_ENDPOINT_URL": "https://gateway.example.invalid"},
        {"AWS_ENDPOINT_URL_BATCH": "https://batch.example.invalid", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"},
        {"AWS_USE_DUALSTACK_ENDPOINT": "true"},
        {"AWS_DEFAULT_REGION": "cn-north-1"},
    ],
    ids=str,
)
def test_no_profile_or_variable_leads_anywhere_else(variables, built, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile prod]\naws_access_key_id = AKIAREAL\naws_secret_access_key = real\n"
        "[profile role]\nrole_arn = arn:aws:iam::111111111111:role/admin\nsource_profile = prod\n"
        "[profile sso]\nsso_start_url = https://sso.example.invalid\nsso_region = us-east-1\n"
        "sso_account_id = 111111111111\nsso_role_name = admin\n"
    )
    for name, value in {"AWS_CONFIG_FILE": tmp_path / "config", "AWS_DEFAULT_REGION": "us-west-2", **variables}.items():
        monkeypatch.setenv(name, str(value))
    session = boto3.Session()
    session._session.register_component("data_loader", BUILT_AT_IMPORT._loader)  # Only to save time.

    def clients():
        return session.client("batch"), session.client("sts"), session.client("logs")

    early = clients() if built == "before" else None
    with Emulator(QUICKSTART) as sim:
        batch, sts, logs = early or clients()
        submit(batch)
        assert sts.get_caller_identity()["Account"] == "123456789012"
        with pytest.raises(ClientError, match="ResourceNotFoundException"):
            logs.get_log_events(logGroupName="theirs", logStreamName="theirs")

    assert [call.operation for call in sim.calls()] == ["SubmitJob", "GetCallerIdentity", "GetLogEvents"]


def test_a_twelve_digit_key_picks_the_account(batchsim):
    batchsim.load(QUICKSTART)
    batch = boto3.client("batch", aws_access_key_id="222222222222", aws_secret_access_key="any")

    assert ":222222222222:" in describe(batch, submit(batch))["jobArn"]


def test_a_session_does_not_keep_the_dummy_credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAREAL")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "real")
    session = boto3.Session()

    with Emulator():
        assert session.get_credentials().access_key == "batchsim"

    assert session.get_credentials().access_key == "AKIAREAL"


def test_botocores_own_stubber_still_wins(batchsim, batch):
    with Stubber(batch) as stubber:
        stubber.add_response("describe_jobs", {"jobs": []})
        batch.describe_jobs(jobs=["a"])

    assert batchsim.calls() == []


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [("throttle", 429, "TooManyRequestsException"), ("server_error", 500, "ServerException")],
)
def test_errors_arrive_as_aws_sends_them(batchsim, error, status, code):
    batchsim.load(with_fault(error=error))

    with pytest.raises(ClientError) as caught:
        submit(boto3.client("batch", config=NO_RETRIES))

    assert caught.value.response["Error"]["Code"] == code
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == status


@pytest.mark.parametrize(("error", "jobs"), [("drop", 0), ("lost_answer", 1)])
def test_a_broken_connection(batchsim, error, jobs):
    batchsim.load(with_fault(error=error))

    with pytest.raises(ConnectionClosedError):
        submit(boto3.client("batch", config=NO_RETRIES))

    assert len(batchsim.jobs()) == jobs


def test_botocores_own_retry_submits_twice_after_a_lost_answer(batchsim, batch):
    batchsim.load(with_fault(error="lost_answer", times=1))

    submit(batch)

    assert [call.fault for call in batchsim.calls("SubmitJob")] == ["faults[0]", None]
    assert len(batchsim.jobs()) == 2


def test_botocores_back_off_outlasts_an_outage_in_virtual_time(batchsim):
    batchsim.load(with_fault(error="unavailable", until="2m"))
    began = batchsim.now

    submit(boto3.client("batch", config=Config(retries={"mode": "standard", "total_max_attempts": 100})))

    assert 119 < seconds_since(batchsim, began) < 141  # The standard mode waits 20 s at most.


@pytest.mark.batchsim(with_fault(latency="50s") | {"start_time": "2030-01-01T00:00:00Z"})
def test_latency_passes_in_virtual_time_up_to_the_read_timeout(batchsim, batch):
    began = batchsim.now

    submit(batch)
    assert seconds_since(batchsim, began) == 50
    with pytest.raises(ReadTimeoutError):
        submit(boto3.client("batch", config=NO_RETRIES.merge(Config(read_timeout=20))))

    assert seconds_since(batchsim, began) == 70
    assert len(batchsim.jobs()) == 2


def test_a_subprocess_reaches_the_emulator_with_its_token():
    script = "import boto3; boto3.client('batch').submit_job(jobName='x', jobQueue='default', jobDefinition='hello')"

    with Emulator(QUICKSTART, exec="process", clock="manual") as sim:
        assert "AWS_ENDPOINT_URL" not in os.environ
        subprocess.run([sys.executable, "-c", script], check=True)

    assert [job.name for job in sim.jobs()] == ["x"]


def test_the_port_stays_open_but_serves_no_ended_emulator():
    script = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1] + '/_batchsim/jobs').read().decode())"
    with Emulator(QUICKSTART) as sim:
        submit(BUILT_AT_IMPORT)

    assert json.loads(subprocess.check_output([sys.executable, "-c", script, sim.url]))["jobs"] == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reaches_the_parents_emulator(batchsim, batch, monkeypatch):
    batchsim.load(QUICKSTART)
    monkeypatch.delattr(socket.socket, "connect")  # The child needs one.
    child = multiprocessing.get_context("fork").Process(target=lambda: wait(batch, submit(batch)))

    child.start()
    child.join()

    assert [job.state for job in batchsim.jobs()] == ["SUCCEEDED"]

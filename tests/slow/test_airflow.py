"""Airflow's operators, unmodified and at their default poll intervals, under the batchsim of Airflow's environment."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.run.support import endings, run, run_watched
from tests.support import QUICKSTART, TOOLS

BIN = TOOLS / "airflow" / "bin"
DAGS = Path(__file__).parent / "programs" / "airflow_dags.py"
RECLAIMED = [{"duration": "2h", "preempt_after": "40m", "log": ["first try"]}, {"duration": "2h", "log": ["trained"]}]


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    env = {
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_FOLDER": DAGS,
        "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": "google-cloud-platform://",
    }
    run(BIN / "airflow", "db", "migrate", env=env)

    def test_dag(dag, attempts):
        scenario = QUICKSTART | {"jobs": [{"attempts": attempts}]}
        command = [BIN / "airflow", "dags", "test", dag]
        return run_watched(home, scenario, *command, env=env, check=False, batchsim=[BIN / "batchsim"])

    return test_dag


@pytest.mark.parametrize("mode", ["plain", "deferred"])
def test_the_aws_operator_outlasts_a_reclaim_and_shows_the_log(airflow, mode):
    done = airflow(f"aws_{mode}", RECLAIMED)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(job["state"], endings(job)) for job in done.jobs] == [("SUCCEEDED", ["preempted", "exited"])]
    assert ("DEFERRED" in done.stdout) == (mode == "deferred")
    # The plain operator reads the stream's name once, so on AWS too it follows only the first attempt.
    assert {"plain": "first try", "deferred": "trained"}[mode] in done.stdout


@pytest.mark.parametrize("mode", ["plain", "deferred"])
def test_the_google_operator_outlasts_a_reclaim(airflow, mode):
    done = airflow(f"google_{mode}", RECLAIMED)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(job["state"], endings(job)) for job in done.jobs] == [("SUCCEEDED", [["preempted", "exited"]])]
    assert ("DEFERRED" in done.stdout) == (mode == "deferred")


@pytest.mark.parametrize("dag", ["aws_plain", "aws_deferred", "google_plain", "google_deferred"])
def test_a_failed_job_fails_the_dag(airflow, dag):
    done = airflow(dag, [{"duration": "10m", "exit_code": 3}])
    assert (done.returncode, [job["state"] for job in done.jobs]) == (1, ["FAILED"])
    assert "exited with code 3" in done.stderr


def test_batchsim_airflow_and_moto_share_an_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    subprocess.run([Path(sys.executable).with_name("uv"), "pip", "check", "--python", BIN / "python"], check=True)
    code = """
import boto3, moto, batchsim
from airflow.providers.amazon.aws.operators.batch import BatchOperator

with moto.mock_aws(), batchsim.Emulator(%r):
    boto3.client("s3", region_name="us-east-1").create_bucket(Bucket="results")
    operator = BatchOperator(task_id="t", job_name="t", job_queue="default", job_definition="hello", aws_conn_id=None)
    print(boto3.client("batch").describe_jobs(jobs=[operator.execute({})])["jobs"][0]["status"])
"""
    done = subprocess.run([BIN / "python", "-c", code % QUICKSTART], capture_output=True, text=True, timeout=300)
    assert done.stdout.endswith("SUCCEEDED\n"), done.stdout + done.stderr

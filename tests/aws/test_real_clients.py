"""The examples and the aws CLI, each in a process of its own against `batchsim serve`."""

import json
import os
import re
import subprocess
import sys
import urllib.request

from batchsim.testing.variables import client_variables
from tests.support import ROOT, serving

EXAMPLES = ROOT / "examples"


def run(url, *arguments):
    environment = os.environ | client_variables(url)
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=60)


def example(name):
    """Its output, and how often it polled."""
    with serving("--scenario", EXAMPLES / f"{name}.yaml") as url:
        done = run(url, EXAMPLES / f"{name}.py")
        with urllib.request.urlopen(f"{url}/_batchsim/calls") as answer:
            calls = json.load(answer)["calls"]
    assert done.returncode == 0, done.stderr
    return done.stdout, sum(call["operation"] == "DescribeJobs" for call in calls)


def test_the_spot_reclaim_example():
    output, polls = example("aws_spot_reclaim")

    *states, first, second = output.splitlines()
    assert states == ["SUBMITTED", *["RUNNABLE", "STARTING", "RUNNING"] * 2, "SUCCEEDED"]
    assert re.fullmatch(r"Attempt 1 ran 40 minutes: Host EC2 \(instance i-[0-9a-f]{17}\) terminated\.", first)
    assert second == "Attempt 2 ran 120 minutes: Essential container in task exited"
    assert polls <= 12


def test_the_gpu_shortage_example():
    output, polls = example("aws_gpu_shortage")

    assert "is RUNNABLE" in output
    assert 'Compute environment "gpu" cannot launch p4d.24xlarge. Scenario rule capacity[0] allows 0' in output
    assert output.endswith("SUCCEEDED after waiting 3.0 hours\n")
    assert polls <= 12


def test_the_aws_cli():
    with serving("--scenario", EXAMPLES / "quickstart.yaml", "--clock", "instant") as url:

        def aws(line):
            return run(url, "-m", "awscli", *line.split(), "--output", "text")

        submit = "batch submit-job --job-name cli --job-queue default --job-definition hello --query jobId"
        job_id = aws(f"{submit} --array-properties size=3 --container-overrides command=echo,hi").stdout.strip()
        children = aws(
            f"batch list-jobs --array-job-id {job_id} --job-status SUCCEEDED --page-size 2 "
            "--query jobSummaryList[].jobId"
        )
        stream = aws(f"batch describe-jobs --jobs {job_id}:1 --query jobs[0].container.logStreamName").stdout
        log = aws(
            f"logs get-log-events --log-group-name /aws/batch/job --log-stream-name {stream} --query events[].message"
        )
        refusal = aws(f"{submit} --array-properties size=1")

    assert children.stdout.split() == [f"{job_id}:{index}" for index in range(3)]
    assert log.stdout == "hi\n"
    assert refusal.returncode != 0
    assert "(ClientException) when calling the SubmitJob operation" in refusal.stderr

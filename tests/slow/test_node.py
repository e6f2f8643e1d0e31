"""The Node SDKs of both clouds, with default clients."""

from pathlib import Path

import pytest

from tests.run.support import last_json, run, scenario_file
from tests.support import QUICKSTART, TOOLS

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def node(tmp_path):
    attempts = [{"duration": "2h", "preempt_after": "40m"}, {"duration": "2h"}]
    faults = [{"match": {"operation": "DescribeJobs"}, "error": "throttle", "times": 1}]
    scenario = scenario_file(tmp_path, QUICKSTART, jobs=[{"attempts": attempts}], faults=faults)

    def run_node(program, *arguments):
        # With --exec every request has to show the token too.
        options = ["--scenario", scenario, "--exec", "process"]
        env = {"NODE_PATH": TOOLS / "node" / "node_modules", "AWS_PROFILE": "missing", "AWS_REGION": "eu-west-1"}
        done = run(*options, "node", PROGRAMS / program, *arguments, env=env)
        assert "refused" not in done.stderr
        return last_json(done)

    return run_node


def test_aws(node):
    seen = node("node_aws.cjs")
    job = seen["job"]
    assert (job["status"], job["jobArn"].split(":")[3]) == ("SUCCEEDED", "eu-west-1")
    assert job["attempts"][0]["statusReason"].startswith("Host EC2")
    assert (seen["log"], seen["refusal"]) == (["hello"], "ClientException")


def test_an_agent_that_knows_no_proxy_is_refused_other_hosts():
    code = "require('https').get('https://other.invalid').on('error', (error) => console.log(error.message))"
    assert run("node", "-e", code).stdout.startswith("batchsim refused a connection to other.invalid")


@pytest.mark.parametrize(("transport", "not_found"), [("grpc", 5), ("rest", 404)])
def test_google(node, transport, not_found):
    assert node("node_google.cjs", transport) == {"state": "SUCCEEDED", "exitCodes": [50001], "refusal": not_found}

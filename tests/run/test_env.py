import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from batchsim.cli.env import env
from batchsim.scenario.model import Scenario
from batchsim.server.engine import Engine
from batchsim.server.listeners import Listeners
from batchsim.server.tokens import save_token
from batchsim.wire.options import Options
from tests.support import QUICKSTART

TOKEN = "a-token-of-some-length"


def exports(url, **user):
    return CliRunner().invoke(env, ["--url", url], env=user)


def after_eval(printed, script, folder, **user):
    command = ["sh", "-ec", f'eval "$1"; {script}', "sh", printed.stdout]
    return subprocess.run(command, env=os.environ | user, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_aws_command_reaches_a_server_that_wants_a_token(home):
    engine = Engine(Scenario(QUICKSTART), options=Options(token=TOKEN))
    with closing(engine), closing(Listeners(engine)) as server:
        assert "token" in exports(server.url).stderr
        save_token(server.url, TOKEN)
        user = {"AWS_PROFILE": "missing", "AWS_REGION": "eu-north-1", "AWS_ENDPOINT_URL_BATCH": "http://x.invalid"}
        printed = exports(server.url, **user)
        aws = Path(sys.executable).with_name("aws")
        script = f"{aws} batch describe-job-queues --query 'jobQueues[].jobQueueArn' --output text"
        assert printed.exit_code == 0
        assert after_eval(printed, script, home, **user) == "arn:aws:batch:eu-north-1:123456789012:job-queue/default\n"


def test_the_users_text_stays_text(server, home):
    project = "a'b\"c $(touch made) `touch made`;\ntouch made"
    printed = exports(server.url, GOOGLE_CLOUD_PROJECT=project, **{"AWS_ROLE_;touch made": "x"})
    assert after_eval(printed, 'printf %s "$CLOUDSDK_CORE_PROJECT"', home) == project
    assert not (home / "made").exists()


def test_without_a_server_it_says_so_and_still_redirects(home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        printed = exports(url)
    assert printed.exit_code == 1
    assert f"No batchsim server answers at {url}" in printed.stderr
    assert after_eval(printed, "echo $AWS_ENDPOINT_URL", home) == f"{url}\n"


@pytest.mark.parametrize("url", ["localhost:4750", "http://127.0.0.1:port", "http://["])
def test_a_bad_url_gets_a_plain_message(url):
    printed = exports(url)
    assert (printed.exit_code, printed.stderr[:7]) == (1, "Error: ")

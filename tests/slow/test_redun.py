"""redun, unmodified: its tasks really run as local processes, and pass their results through moto's S3."""

import os
import shutil
import socket
from pathlib import Path

import pytest
from moto.server import ThreadedMotoServer

from tests.run.support import endings, run_watched
from tests.support import QUICKSTART, TOOLS, aws_client

CONFIG = """
[backend]
db_uri = sqlite:///redun.db

[executors.batch]
type = aws_batch
image = redun
queue = default
s3_scratch = s3://scratch/redun
retries = 2
"""


@pytest.fixture(autouse=True)
def loopback_only():
    """The jobs are someone else's code, really running, and no proxy stands between them and the network."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("This suite runs only in a network that has nothing but loopback: make slow-redun")


@pytest.fixture
def moto(loopback_only):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    aws_client("s3", url).create_bucket(Bucket="scratch")
    yield url
    server.stop()


def test_a_fan_out_survives_a_preemption_with_the_right_result(tmp_path, moto):
    shutil.copy(Path(__file__).parent / "programs" / "redun_workflow.py", tmp_path / "workflow.py")
    (tmp_path / ".redun").mkdir()
    (tmp_path / ".redun" / "redun.ini").write_text(CONFIG)
    # The instance goes while the task's process is alive: redun takes longer than this just to start.
    scenario = QUICKSTART | {"jobs": [{"match": {"index": 2}, "attempts": [{"preempt_after": 0.2}, {}]}]}
    done = run_watched(
        tmp_path,
        scenario,
        *["redun", "run", "workflow.py", "main"],
        options=["--exec", "process", "--aws-fallback", moto],
        env={"PATH": f"{TOOLS / 'redun' / 'bin'}{os.pathsep}{os.environ['PATH']}"},
    )
    assert done.stdout.split()[-1] == str(1 + 4 + 9 + 16 + 25)
    squares, total = done.jobs
    assert (squares["state"], total["state"]) == ("SUCCEEDED", "SUCCEEDED")
    assert endings(squares)[2] == ["preempted", "exited"]
    assert "refused" not in done.stderr

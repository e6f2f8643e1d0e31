"""dsub, unmodified and at its default poll interval, from an environment that does not have batchsim."""

import os

import yaml

from tests.run.support import endings, run_watched
from tests.support import TOOLS

PATH = {"PATH": f"{TOOLS / 'dsub' / 'bin'}{os.pathsep}{os.environ['PATH']}"}
WHERE = "--provider google-batch --project research --location us-central1"
DSUB = f"dsub {WHERE} --user tester --name align --logging gs://logs/ --command ./align"


def shell(folder, attempts, script, **settings):
    return run_watched(folder, {"jobs": [{"attempts": attempts}]}, "sh", "-ec", script, env=PATH, **settings)


def test_wait_retries_a_preempted_job_on_demand(tmp_path):
    attempts = [{"duration": "2h", "preempt_after": "40m"}]
    done = shell(tmp_path, attempts, f"{DSUB} --wait --preemptible 1 --retries 2")
    assert [(job["state"], endings(job)) for job in done.jobs] == [
        ("FAILED", [["preempted"]]),
        ("SUCCEEDED", [["exited"]]),
    ]
    assert "failed. Retrying." in done.stdout + done.stderr


def test_wait_fails_with_its_job(tmp_path):
    done = shell(tmp_path, [{"exit_code": 3}], f"{DSUB} --wait", check=False)
    assert (done.returncode, [job["state"] for job in done.jobs]) == (1, ["FAILED"])


def test_ddel_cancels_and_dstat_shows_it(tmp_path):
    which = f"{WHERE} --users tester --jobs $job"
    script = (
        f"job=$({DSUB}); ddel {which} >&2; dstat {which} --status '*' --wait >&2; dstat {which} --status '*' --full"
    )
    [task] = yaml.safe_load(shell(tmp_path, [{"duration": "2h"}], script).stdout)
    assert (task["job-name"], task["status"]) == ("align", "CANCELED")

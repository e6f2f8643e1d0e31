from tests.support import QUICKSTART, describe, load, submit


def test_a_poller_sees_every_state(engine, batch):
    load(engine, QUICKSTART, jobs=[{"attempts": [{"duration": "2h"}]}])
    job_id = submit(batch)

    seen = [describe(batch, job_id)["status"] for _ in range(8)]

    assert list(dict.fromkeys(seen)) == ["SUBMITTED", "RUNNABLE", "STARTING", "RUNNING", "SUCCEEDED"]

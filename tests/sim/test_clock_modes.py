import threading

import pytest

from batchsim.server.routes import ControlError
from batchsim.sim import clock
from tests.support import QUICKSTART, describe, load, submit

START = {"start_time": "2030-01-01T00:00:00Z"}


def test_manual_time_moves_only_when_told(engine, batch, control):
    load(engine, QUICKSTART, START, clock="manual")
    job_id = submit(batch)

    assert {describe(batch, job_id)["status"] for _ in range(30)} == {"SUBMITTED"}
    assert control("advance", by="1h30m") == {"now": "2030-01-01T01:30:00Z", "mode": "manual"}
    assert describe(batch, job_id)["status"] == "SUCCEEDED"


def test_instant_settles_after_each_write_and_keeps_the_history(engine, batch):
    load(engine, QUICKSTART, clock="instant", jobs=[{"attempts": [{"duration": "2h"}]}])
    job = describe(batch, submit(batch))

    assert (job["status"], job["stoppedAt"] - job["startedAt"]) == ("SUCCEEDED", 7_200_000)


def test_a_scaled_clock_runs_with_nobody_polling(engine, batch):
    ended = threading.Event()
    engine.listeners.append(lambda transition: transition.job.done and ended.set())
    try:
        load(engine, QUICKSTART, clock="100000x")
        submit(batch)
        assert ended.wait(10)
    finally:
        engine.listeners.pop()


def test_settle_runs_through_a_shortage_and_stops_when_the_last_job_ends(engine, batch, control):
    load(engine, QUICKSTART, START, capacity=[{"until": "3h"}], interruptions=[{"per_hour": 0.0001}])
    job_id = submit(batch)

    assert control("settle")["now"].startswith("2030-01-01T03:02")
    assert describe(batch, job_id)["status"] == "SUCCEEDED"


def test_start_time_applies_only_before_the_first_job(engine, batch, control):
    load(engine, QUICKSTART, START)
    submit(batch)
    load(engine, start_time="2040-01-01")

    assert control("clock")["now"] == "2030-01-01T00:00:00Z"


def test_a_move_that_runs_too_many_events_is_stopped_and_can_go_on(engine, batch, control, monkeypatch):
    load(engine, QUICKSTART)
    job_ids = [submit(batch) for _ in range(10)]
    with monkeypatch.context() as patch:
        patch.setattr(clock, "MAX_EVENTS_PER_MOVE", 5)
        with pytest.raises(ControlError, match="ran 5 events"):
            control("settle")
    control("settle")

    assert {job["status"] for job in batch.describe_jobs(jobs=job_ids)["jobs"]} == {"SUCCEEDED"}

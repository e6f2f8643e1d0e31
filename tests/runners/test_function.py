import threading

import pytest

from batchsim.runners import task as tasks
from batchsim.scenario.errors import ScenarioError
from batchsim.server.remote import Remote
from tests.support import QUICKSTART, Scenario, describe, load, submit


def running(engine, function, **attempt):
    load(engine, QUICKSTART, jobs=[{"match": {"name": "job"}, "attempts": [{"run": function, **attempt}]}])


def lines(control, job_id):
    return [line["text"] for line in control("log", job_id=job_id)["lines"]]


def test_it_gets_the_attempt_and_its_exit_code_feeds_the_retry_rules(engine, batch, control):
    def work(task):
        assert task.command == ["echo", "hello"]
        assert task.environment["AWS_BATCH_JOB_ID"] == task.job_id
        assert task.environment["AWS_BATCH_JOB_ATTEMPT"] == str(task.attempt)
        return 3 if task.attempt == 1 else 0, [f"attempt {task.attempt}"]

    running(engine, work)
    job_id = submit(batch, retryStrategy={"attempts": 3})
    control("settle")

    assert [attempt["container"]["exitCode"] for attempt in describe(batch, job_id)["attempts"]] == [3, 0]
    assert lines(control, job_id) == ["attempt 1", "attempt 2"]


def test_it_can_call_batchsim(engine, batch, control):
    running(engine, lambda task: (0, [submit(batch, "follow-up")]))
    job_id = submit(batch)
    control("settle")

    assert describe(batch, lines(control, job_id)[0])["status"] == "SUCCEEDED"


@pytest.mark.parametrize(
    ("function", "error"), [(lambda task: 1 / 0, ZeroDivisionError), (lambda task: "ok", TypeError)]
)
def test_an_exception_is_kept_for_the_test_and_fails_the_attempt(engine, batch, control, function, error):
    running(engine, function)
    job_id = submit(batch)
    control("settle")

    assert type(engine.failures.pop()) is error
    assert describe(batch, job_id)["container"]["exitCode"] == 1
    assert lines(control, job_id)[0] == "Traceback (most recent call last):"


def test_a_rule_can_stretch_the_attempt_and_set_its_exit_code(engine, batch, control):
    running(engine, lambda task: 0, duration="2h", exit_code=9)
    job_id = submit(batch)
    control("settle")

    job = describe(batch, job_id)
    assert (job["stoppedAt"] - job["startedAt"], job["container"]["exitCode"]) == (7_200_000, 9)


def test_time_does_not_jump_past_it_and_other_requests_are_served(engine, batch, control):
    began, release = threading.Event(), threading.Event()
    running(engine, lambda task: (began.set(), release.wait(), 0)[-1], preempt_after="1h")
    job_id = submit(batch)
    mover = threading.Thread(target=control, args=["advance"], kwargs={"by": "1d"})
    mover.start()
    began.wait()

    seen = {describe(batch, job_id)["status"] for _ in range(30)}
    release.set()
    mover.join()

    assert seen == {"RUNNING"}
    assert describe(batch, job_id)["status"] == "SUCCEEDED"


def test_no_more_than_the_limit_run_at_once(engine, batch, control):
    together, inside, most = threading.Barrier(engine.options.exec_limit), set(), []

    def work(task):
        inside.add(task)
        together.wait(10)
        most.append(len(inside))
        inside.remove(task)

    running(engine, work)
    for _ in range(3 * engine.options.exec_limit):
        submit(batch)
    control("settle")

    assert (len(most), max(most)) == (3 * engine.options.exec_limit, engine.options.exec_limit)


def test_one_that_ignores_a_stop_is_left_behind(engine, batch, control, monkeypatch):
    monkeypatch.setattr(tasks, "GRACE_SECONDS", 0)
    began, release = threading.Event(), threading.Event()
    running(engine, lambda task: (began.set(), release.wait(), 0)[-1])
    job_id = submit(batch)
    while not began.is_set():
        describe(batch, job_id)

    batch.terminate_job(jobId=job_id, reason="enough")
    control("settle")
    release.set()

    assert describe(batch, job_id)["statusReason"] == "enough"


def test_instant_mode_carries_on_after_it(engine, batch):
    second = threading.Event()
    load(
        engine,
        QUICKSTART,
        clock="instant",
        jobs=[{"attempts": [{"run": lambda _: 1}, {"run": lambda _: second.set()}]}],
    )
    submit(batch, retryStrategy={"attempts": 2})

    assert second.wait(10)


def test_only_the_python_api_can_give_one(server):
    with pytest.raises(ScenarioError, match="only the Python API"):
        Remote(server.url)("load", scenario=Scenario({"jobs": [{"attempts": [{"run": print}]}]}))

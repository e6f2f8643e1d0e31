"""The clock modes and the faults, on every cloud and transport."""

import threading

import pytest

from tests.sim.clouds import CLOUDS, Oci, outcome
from tests.support import distinct, load

START = "2030-01-01T00:00:00Z"
TWO_HOURS = [{"attempts": [{"duration": "2h"}]}]


@pytest.fixture(params=CLOUDS, ids=lambda kind: kind.__name__)
def cloud(request, server, engine):
    load(engine, request.param.scenario, start_time=START, jobs=TWO_HOURS)
    return request.param(server)


def on_a_fleet(test):
    return pytest.mark.parametrize("cloud", [kind for kind in CLOUDS if kind is not Oci], indirect=True)(test)


def test_a_lone_job_shows_every_state_within_eight_polls(cloud):
    job = cloud.submit()
    assert distinct(cloud.state(job) for _ in range(8)) == cloud.states


def test_ten_jobs_each_show_every_state(engine, cloud):
    seen = {cloud.submit(): [] for _ in range(10)}
    load(engine, timing={"jitter": 0.9}, jobs=TWO_HOURS)
    for _ in range(100):
        for job, states in seen.items():
            if "SUCCEEDED" not in states:
                states.append(cloud.state(job))

    assert {distinct(states) for states in seen.values()} == {cloud.states}


def test_a_job_seen_running_is_still_running_on_the_next_read(cloud):
    job = cloud.submit()
    assert any(cloud.state(job) == cloud.running for _ in range(8))
    assert cloud.state(job) == cloud.running


@on_a_fleet
def test_a_poller_sees_its_stop_take_effect(cloud):
    job = cloud.submit()
    assert any(cloud.state(job) == cloud.running for _ in range(8))
    cloud.stop(job)
    assert [cloud.state(job) for _ in range(4)][-1] == cloud.stopped


def test_a_sweep_ends(engine, cloud):
    load(engine, timing={"jitter": 0.9}, jobs=TWO_HOURS)
    left = [cloud.submit() for _ in range(25)]
    for _ in range(30):
        left = [job for job in left if cloud.state(job) != "SUCCEEDED"]
    assert left == []


def test_listing_counts_as_waiting(cloud):
    cloud.submit()
    assert [cloud.succeeded() for _ in range(8)][-1] == 1


@on_a_fleet
def test_the_reason_shows_before_a_shortage_is_skipped(engine, cloud):
    load(engine, capacity=[{"until": "3h"}])
    job = cloud.submit()
    cloud.state(job)
    assert any(
        word in cloud.reason(job) for _ in range(4) for word in ["CAPACITY" if cloud.name == "aws" else "EXHAUSTED"]
    )
    assert any(cloud.state(job) == "SUCCEEDED" for _ in range(30))


def test_writes_and_first_reads_move_nothing(cloud, control):
    for _ in range(12):
        cloud.state(cloud.submit())
    assert control("clock")["now"] == START


def test_after_an_advance_only_the_20th_repeat_moves_time(cloud, control):
    job = cloud.submit()
    now = control("advance", by="30m")["now"]
    assert {cloud.state(job) for _ in range(20)} == {cloud.running}
    assert control("clock")["now"] == now
    assert [cloud.state(job) for _ in range(2)][-1] == "SUCCEEDED"


def test_manual(engine, cloud, control):
    load(engine, clock="manual")
    job = cloud.submit()
    assert {cloud.state(job) for _ in range(25)} == {cloud.states[0]}
    control("settle")
    assert cloud.state(job) == "SUCCEEDED"


def test_instant(engine, cloud):
    load(engine, clock="instant", jobs=TWO_HOURS)
    assert cloud.state(cloud.submit()) == "SUCCEEDED"


def test_a_scaled_clock_runs_with_nobody_polling(engine, cloud):
    ended = threading.Event()
    engine.listeners.append(lambda transition: transition.job.done and ended.set())
    try:
        load(engine, clock="100000x")
        cloud.submit()
        assert ended.wait(30)
    finally:
        engine.listeners.pop()


@pytest.mark.parametrize(
    ("error", "seen", "jobs"),
    [
        ("throttle", 429, 0),
        ("server_error", 500, 0),
        ("unavailable", 503, 0),
        ("drop", "broken", 0),
        ("lost_answer", "broken", 1),
    ],
)
def test_only_a_lost_answer_is_applied(engine, cloud, control, error, seen, jobs):
    load(engine, faults=[{"match": {"operation": cloud.submits}, "error": error, "times": 1}])
    assert (outcome(cloud.submit), control("jobs")["total"]) == (seen, jobs)
    assert outcome(cloud.submit) == 200


@pytest.mark.parametrize("seed", range(3))
def test_a_bad_day_replays_from_its_exact_scenario(engine, cloud, control, server, seed):
    def run(scenario):
        engine.reset()
        load(engine, scenario)
        client = type(cloud)(server)
        seen = [outcome(client.submit) for _ in range(15)]
        control("settle")
        return seen, [(job["id"], job["state"], job["ended"]) for job in control("jobs")["jobs"]]

    faults = [{"visible_after": "1d", "probability": 0.3}, {"error": "lost_answer", "probability": 0.3}]
    day = {"extends": ["scarce", "realistic"], "interruptions": [{"per_hour": 0.3}], "faults": faults}
    first = run(cloud.scenario | day | {"seed": seed, "start_time": START, "jobs": TWO_HOURS})

    assert run(control("scenario")["replay"]) == first


def test_a_late_job_is_absent_at_first_and_polling_reveals_it(engine, cloud, control):
    earlier = cloud.submit()
    load(engine, jobs=TWO_HOURS, faults=[{"visible_after": "30s", "times": 1}, {"error": "throttle", "calls": [1]}])
    # A read neither uses the first rule up nor escapes the second.
    assert outcome(cloud.state, earlier) == 429
    job = cloud.submit()
    assert control("calls")["calls"][-1]["fault"] == "faults[0]"
    shown = [cloud.state(job) is not None for _ in range(6)]
    assert (shown[0], shown[-1]) == (False, True)


def test_a_poller_meets_an_outage_in_the_middle_of_its_job_and_outlasts_it(engine, cloud):
    load(engine, jobs=TWO_HOURS, faults=[{"error": "unavailable", "from": "1h", "until": "1h1m"}])
    job = cloud.submit()
    seen = [outcome(cloud.state, job) for _ in range(20)]
    assert (seen.count(503), cloud.state(job)) == (6, "SUCCEEDED")


def test_an_outage_that_was_entered_by_an_advance_ends_too(engine, cloud, control):
    load(engine, faults=[{"error": "unavailable", "from": "1h", "until": "1h1m"}])
    job = cloud.submit()
    control("advance", by="1h")
    assert [outcome(cloud.state, job) for _ in range(26)] == [503] * 25 + [200]

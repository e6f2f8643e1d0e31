import asyncio
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from time import monotonic, sleep
from unittest import mock

import boto3
import pytest

from batchsim import Emulator, Stuck
from tests.support import QUICKSTART, describe, submit
from tests.testing.support import ENDED, TOO_BIG, TWO_HOURS, seconds_since, wait

pytestmark = pytest.mark.batchsim(TWO_HOURS | {"start_time": "2030-01-01T00:00:00Z"})

START = datetime(2030, 1, 1, tzinfo=UTC)
ends_early = pytest.mark.filterwarnings("ignore::batchsim.UnusedRuleWarning")


def pause_by_default(seconds, pause=time.sleep, *, clock=time.monotonic):
    began = clock()
    pause(seconds)
    return clock() - began


class Pauser:
    pause = time.sleep


async def wait_async(batch, job_id, interval=30, call=None):
    while (job := await call(describe, batch, job_id) if call else describe(batch, job_id))["status"] not in ENDED:
        await asyncio.sleep(interval)
    return job["status"]


def test_a_sleep_moves_every_clock_by_its_length_and_none_leaps_to_the_start_time(batchsim, batch):
    submit(batch)
    wall, steady, today = time.time(), time.monotonic(), datetime.now(UTC)

    time.sleep(1000.25)

    assert seconds_since(batchsim, START) == 1000.25
    for gained in (time.time() - wall, time.monotonic() - steady, (datetime.now(UTC) - today).total_seconds()):
        assert 1000.24 < gained < 1060
    assert abs(today - START) > timedelta(days=1)


def test_sleep_is_found_under_any_name(batchsim, batch):
    submit(batch)
    began = monotonic()

    sleep(1000)
    Pauser().pause(1000)
    assert pause_by_default(1000) >= 1000

    assert seconds_since(batchsim, START) == 3000
    assert monotonic() - began >= 3000


@pytest.mark.parametrize("clock", ["monotonic", "time"])
def test_a_one_hour_deadline_on_a_two_hour_job_fires(batchsim, batch, clock):
    with pytest.raises(TimeoutError, match="RUNNING"):
        wait(batch, submit(batch), deadline=3600, clock=clock)

    assert 3540 <= seconds_since(batchsim, START) <= 3630


def test_a_very_short_interval_is_stretched_and_the_deadline_still_holds(batchsim, batch):
    with pytest.raises(TimeoutError):
        wait(batch, submit(batch), interval=0.05, deadline=3600)

    assert 3500 < seconds_since(batchsim, START) < 3640
    assert len(batchsim.calls()) < 6000


def test_waiting_forever_fails_with_the_explanation_past_any_retry_loop(batchsim, batch):
    finished = submit(batch, "small")
    job_id = submit(batch, "huge", containerOverrides=TOO_BIG)

    with pytest.raises(Stuck, match=r'(?s)wait forever.*Job "huge".* is RUNNABLE.*9999 vCPUs'):
        while True:
            try:
                wait(batch, job_id)
            except Exception:
                continue

    assert describe(batch, finished)["status"] == "SUCCEEDED"  # Weeks of polling expire no record.


@ends_early
def test_a_deadline_of_a_week_on_a_blocked_job_is_reached(batchsim, batch):
    with pytest.raises(TimeoutError, match="RUNNABLE"):
        wait(batch, submit(batch, containerOverrides=TOO_BIG), deadline=7 * 86400)

    assert seconds_since(batchsim, START) == pytest.approx(7 * 86400, rel=0.01)


def test_a_thread_that_never_called_sleeps_for_real(batchsim, batch):
    submit(batch)
    bystander = threading.Thread(target=time.sleep, args=(0.01,))

    bystander.start()
    bystander.join()

    assert batchsim.now == START
    batchsim.settle()


def test_the_standard_librarys_own_timers_are_left_alone(batchsim, batch):
    submit(batch)

    subprocess.run([sys.executable, "-c", ""], timeout=30)  # This polls with time.sleep.
    assert batchsim.now == START
    time.sleep(1e6)

    assert time.monotonic() - threading._time() > 1e6 - 60
    assert threading._time is queue.time is subprocess._time


@pytest.mark.parametrize(("workers", "hours"), [(6, 2), (3, 4), (20, 2)])
def test_a_thread_pool_shares_one_clock(batchsim, batch, workers, hours):
    submit(batch)  # The main thread is now a caller, and blocks where no hook sees it.

    with ThreadPoolExecutor(workers) as pool:
        statuses = list(pool.map(lambda n: wait(batch, submit(batch), interval=200 + n), range(6)))

    assert statuses == ["SUCCEEDED"] * 6
    assert hours <= seconds_since(batchsim, START) / 3600 < hours + 0.9


def test_threads_wake_in_order(batchsim, batch):
    woke, together = [], threading.Barrier(3)

    def nap(seconds):
        submit(batch)
        together.wait()
        time.sleep(seconds)
        woke.append((seconds, seconds_since(batchsim, START)))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(nap, [3000, 1000, 2000]))

    assert [seconds for seconds, _ in woke] == [1000, 2000, 3000]
    assert all(slept >= seconds for seconds, slept in woke)


@pytest.mark.parametrize("call", [None, asyncio.to_thread], ids=["directly", "in threads"])
def test_asyncio_pollers_share_one_clock(batchsim, batch, call):
    async def main():
        ids = [await asyncio.to_thread(submit, batch) for _ in range(3)]
        return await asyncio.gather(*(wait_async(batch, each, 300 + n, call) for n, each in enumerate(ids)))

    assert asyncio.run(main()) == ["SUCCEEDED"] * 3
    assert 7200 < seconds_since(batchsim, START) < 7800


def test_asyncio_sleeps_are_exact(batchsim, batch):
    async def main():
        submit(batch)
        for _ in range(100):
            await asyncio.sleep(7)

    asyncio.run(main())

    assert seconds_since(batchsim, START) == 700


@pytest.mark.filterwarnings("ignore:The executor did not finish")  # The thread polls on for another hour.
@pytest.mark.parametrize("poller", ["coroutine", "thread"])
def test_an_asyncio_timeout_fires_in_virtual_time(batchsim, batch, poller):
    async def main():
        job_id = await asyncio.to_thread(submit, batch)
        waiting = wait_async(batch, job_id, 70) if poller == "coroutine" else asyncio.to_thread(wait, batch, job_id, 70)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(waiting, 3600)
        return seconds_since(batchsim, START)

    assert 3540 < asyncio.run(main()) < 4000


def test_an_asyncio_timeout_around_something_real_does_not_fire(batchsim, batch):
    async def main():
        submit(batch)
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", "")
        return await asyncio.wait_for(process.wait(), 60)

    assert asyncio.run(main()) == 0
    assert batchsim.now == START
    batchsim.settle()


def test_a_poller_that_the_hook_misses_still_ends(batchsim, batch):
    job_id, began = submit(batch), time.time()

    while describe(batch, job_id)["status"] not in ENDED:
        threading.Event().wait(0)

    assert 20 < len(batchsim.calls()) < 30
    assert time.time() - began > 7200


@ends_early
def test_a_users_own_mock_of_sleep_is_kept():
    with mock.patch("time.sleep") as theirs, Emulator(QUICKSTART):
        batch = boto3.client("batch")
        assert wait(batch, submit(batch)) == "SUCCEEDED"
        assert time.sleep is theirs


@pytest.mark.batchsim(skip_sleeps=False)
def test_with_skipping_off_polls_move_time_and_the_process_keeps_its_own(batchsim, batch):
    began = time.time()

    assert wait(batch, submit(batch), interval=0.001) == "SUCCEEDED"

    assert len(batchsim.calls()) <= 9
    assert time.time() - began < 3600


@pytest.mark.batchsim(clock="manual")
def test_with_a_manual_clock_only_advance_ends_a_long_sleep(batchsim, batch):
    submit(batch)
    time.sleep(0.002)
    assert batchsim.now == START
    poller = threading.Thread(target=lambda: wait(batch, submit(batch), interval=3600), daemon=True)

    poller.start()
    while poller.is_alive():
        batchsim.advance("1h")
        poller.join(0.01)

    assert seconds_since(batchsim, START) % 3600 == 0
    assert batchsim.unfinished() == []


@pytest.mark.batchsim(clock="instant")
def test_with_an_instant_clock_sleeps_are_skipped_but_move_no_job(batchsim, batch):
    submit(batch)
    settled = batchsim.now

    assert pause_by_default(3600) >= 3600
    assert batchsim.now == settled


def test_bad_arguments_are_refused_as_usual(batchsim, batch):
    submit(batch)
    batchsim.settle()

    for bad, kind in [(-1, ValueError), (float("nan"), ValueError), ("1", TypeError), (float("inf"), OverflowError)]:
        with pytest.raises(kind):
            time.sleep(bad)

"""Oracle Autonomous Linux: a simulated year of daily jobs."""

import gc
import json
import time
import tracemalloc

from batchsim.scenario.model import Scenario
from batchsim.server.collector import make_full_collections_rare
from batchsim.server.engine import Engine
from batchsim.sim.times import DAY
from benchmarks.bench_aws import JOB, QUICKSTART
from benchmarks.harness import Row, call, seconds

INSTANCES = 100
WORK_REQUESTS_A_DAY = 5 * INSTANCES
"""Each instance's Update All, and its four children."""
SCENARIO = {
    "clock": "manual",
    "start_time": "2030-01-01T00:00:00Z",
    "oci": {
        "compartments": [{"name": "prod"}],
        "instances": [{"name": "web", "count": INSTANCES, "compartment": "prod", "daily_at": "03:00"}],
    },
    "jobs": [{"match": {"queue": "web-7", "definition": "UPDATE_SECURITY"}, "attempts": [{"exit_code": 1}]}],
}
LISTS = {
    "in a compartment": "compartmentId=ocid1.compartment.oc1..prod",
    "that failed": "status=FAILED",
    "of one instance": "resourceId=ocid1.instance.oc1..web-50",
    "of the first week": "timeCreatedLessThan=2030-01-08T00:00:00Z",
    "by name": "sortBy=displayName",
}


def simulate(days):
    """The engine afterwards, and the seconds that it took."""
    engine = Engine(Scenario(SCENARIO))
    gc.collect()
    began = time.perf_counter()
    engine.advance(days * DAY)
    elapsed = time.perf_counter() - began
    assert (engine.world.sim.stored, engine.world.sim.unfinished) == (days * WORK_REQUESTS_A_DAY, 0)
    return engine, elapsed


def microseconds(engine, method, path, query=""):
    return 1e6 * seconds(lambda: call(engine, method, f"/20220901/{path}", query=query), repeat=100)


def get_one(engine):
    newest = json.loads(call(engine, "GET", "/20220901/workRequests"))["items"][0]["id"]
    return microseconds(engine, "GET", f"workRequests/{newest}")


def beside_aws():
    """Each call, and its twin in AWS Batch."""
    aws = Engine(Scenario.read(QUICKSTART), clock="manual")
    job_ids = [json.loads(call(aws, "POST", "/v1/submitjob", JOB))["jobId"] for _ in range(50)]
    aws.settle()

    def twin(operation, body):
        return operation, 1e6 * seconds(lambda: call(aws, "POST", f"/v1/{operation.lower()}", body), repeat=100)

    engine, _ = simulate(1)
    page = microseconds(engine, "GET", "workRequests", LISTS["in a compartment"])
    listing = {"jobQueue": "default", "jobStatus": "SUCCEEDED"}
    yield Row("A page of 50 work requests", "µs", page, *twin("ListJobs", listing), at_most=2)
    yield Row("GetWorkRequest", "µs", get_one(engine), *twin("DescribeJobs", {"jobs": job_ids[:1]}), at_most=2)
    reboot = microseconds(engine, "POST", "managedInstances/ocid1.instance.oc1..web-1/actions/reboot")
    yield Row("RebootManagedInstance", "µs", reboot, *twin("SubmitJob", JOB), at_most=2)


def rows():
    make_full_collections_rare()  # As a server does.
    yield from beside_aws()
    tracemalloc.start()
    traced, _ = simulate(20)
    bytes_each = tracemalloc.get_traced_memory()[0] / traced.world.sim.stored
    tracemalloc.stop()
    month, month_seconds = simulate(30)
    year, year_seconds = simulate(365)
    work = f"365 days on {INSTANCES} instances ({year.world.sim.stored:,} work requests)"
    yield Row(work, "s", year_seconds, "30 days", month_seconds, at_most=1.2 * 365 / 30)
    yield Row("A finished work request, journal included", "bytes", bytes_each, "the budget", 2048, at_most=1)
    yield Row("GetWorkRequest after a year", "µs", get_one(year), "after 30 days", get_one(month), at_most=1.5)
    for title, query in LISTS.items():
        late, early = (microseconds(engine, "GET", "workRequests", query) for engine in (year, month))
        yield Row(f"A page of work requests {title}, after a year", "µs", late, "after 30 days", early, at_most=1.5)

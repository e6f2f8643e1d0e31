"""Bare SDK clients under the pytest fixture, whose sleeps move the clock."""

import time
from datetime import UTC, datetime, timedelta

import oci
import pytest
from oci.os_management_hub import ManagedInstanceClient, ScheduledJobClient, WorkRequestClient, models

from tests.oci.estate import SOLO, TENANCY
from tests.oci.support import job_details, refused, started

ONE = {"instances": [{"name": "solo"}]}


def reboot(config):
    return started(ManagedInstanceClient(config).reboot_managed_instance(SOLO, models.RebootManagedInstanceDetails()))


@pytest.mark.batchsim(scenario={"oci": ONE | {"outages": [{}]}})
def test_a_waiter_gives_up_on_a_dead_agent_when_it_would_in_production(batchsim):
    config, began = oci.config.from_file(), batchsim.now
    requests = WorkRequestClient(config)
    request = requests.get_work_request(reboot(config))
    with pytest.raises(oci.exceptions.MaximumWaitTimeExceeded):
        oci.wait_until(requests, request, "status", "FAILED")
    assert timedelta(minutes=19) < batchsim.now - began < timedelta(minutes=21)


@pytest.mark.batchsim(scenario={"oci": ONE})
@pytest.mark.parametrize("rule", [None, "FREQ=WEEKLY"])
def test_a_sleeping_client_reaches_a_scheduled_run(batchsim, rule):
    jobs, due = ScheduledJobClient(oci.config.from_file()), datetime.now(UTC).replace(microsecond=0) + timedelta(days=3)
    job = jobs.create_scheduled_job(job_details(rule=rule, compartment_id=TENANCY, time_next_execution=due)).data
    while not job.work_request_ids:
        time.sleep(600)
        job = jobs.get_scheduled_job(job.id).data
    assert job.time_last_execution == due


@pytest.mark.batchsim(scenario={"oci": ONE}, clock="instant")
def test_the_configs_region_picks_the_state(batchsim):
    ashburn, frankfurt = (oci.config.from_file() | {"region": name} for name in ("us-ashburn-1", "eu-frankfurt-1"))
    request_id = reboot(frankfurt)
    assert WorkRequestClient(frankfurt).get_work_request(request_id).data.status == "SUCCEEDED"
    refused(404, "NotAuthorizedOrNotFound", WorkRequestClient(ashburn).get_work_request, request_id)

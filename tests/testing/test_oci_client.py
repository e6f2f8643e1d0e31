import time
from pathlib import Path

import oci
import pytest
from oci.os_management_hub import ManagedInstanceClient, WorkRequestClient, models

from batchsim import Emulator
from tests.testing.support import with_fault

pytestmark = pytest.mark.usefixtures("no_connections")

FLEET = {"oci": {"instances": [{"name": "web", "count": 3}]}}


def update(instances):
    first = instances.list_managed_instances().data.items[0]
    details = models.UpdatePackagesOnManagedInstanceDetails(update_types=["ALL"])
    return instances.update_packages_on_managed_instance(first.id, details).headers["opc-work-request-id"]


@pytest.mark.batchsim(FLEET | {"jobs": [{"attempts": [{"duration": "15m"}]}]})
def test_the_usual_config_needs_no_file_and_waiters_skip_their_sleeps():
    config, began = oci.config.from_file(), time.time()
    requests = WorkRequestClient(config)

    first_look = requests.get_work_request(update(ManagedInstanceClient(config)))

    assert oci.wait_until(requests, first_look, "status", "SUCCEEDED", max_wait_seconds=7200).data.status == "SUCCEEDED"
    assert time.time() - began > 900


def test_a_client_built_earlier_keeps_its_region_and_the_key_is_removed():
    with Emulator():
        config = oci.config.from_file()
        instances = ManagedInstanceClient(config | {"region": "eu-frankfurt-1"})
    assert not Path(config["key_file"]).exists()

    with Emulator(FLEET):
        request_id = update(instances)
        with pytest.raises(oci.exceptions.ServiceError, match="NotAuthorizedOrNotFound"):
            WorkRequestClient(oci.config.from_file()).get_work_request(request_id)


@pytest.mark.parametrize(
    ("fault", "kind", "text"),
    [
        ({"error": "throttle"}, oci.exceptions.ServiceError, "TooManyRequests"),
        ({"error": "drop"}, oci.exceptions.RequestException, "Connection aborted"),
        ({"latency": "5m"}, oci.exceptions.RequestException, "Read timed out"),
    ],
)
def test_faults_arrive_in_the_sdks_form_and_its_retries_get_past_them(batchsim, fault, kind, text):
    batchsim.load(with_fault(FLEET, times=3, **fault))
    instances = ManagedInstanceClient(oci.config.from_file())

    with pytest.raises(kind, match=text):
        instances.list_managed_instances(retry_strategy=oci.retry.NoneRetryStrategy())

    assert len(instances.list_managed_instances().data.items) == 3
    assert len(batchsim.calls()) == 4

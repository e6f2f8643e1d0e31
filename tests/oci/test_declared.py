"""The scenario's `oci:` section."""

import re

import pytest

from batchsim.scenario.errors import ScenarioError
from tests.oci.estate import PREVIEW, SOLO, TENANCY, WEB, at, instance_id
from tests.support import load


def test_defaults(hub, engine, advance):
    advance("90m")
    load(engine, oci={"instances": [{"name": "db.example.com"}]})
    instance = hub.instance(instance_id("db-example-com"))
    assert (instance.compartment_id, instance.os_family, instance.architecture) == (TENANCY, "ORACLE_LINUX_9", "X86_64")
    assert (instance.is_managed_by_autonomous_linux, instance.scheduled_job_count) == (True, 1)
    assert hub.job(instance.autonomous_settings.scheduled_job_id).time_next_execution == at(days=1, minutes=90)


def test_own_ids_and_check_in(hub, engine, settle):
    mine = "ocid1.instance.oc1.iad.anuwcljt"
    load(engine, oci={"check_in": "10s", "instances": [{"name": "mine", "id": mine}]})
    request_id = hub.update(mine)
    settle()
    assert hub.get(request_id).time_started == at(seconds=10)


def test_a_later_load_replaces_by_name_and_keeps_the_jobs(hub, engine, settle):
    job, request_id = hub.schedule(), hub.update()
    load(engine, oci={"instances": [{"name": "solo", "group": "web", "compartment": "preview", "autonomous": True}]})
    daily = hub.instance().autonomous_settings.scheduled_job_id
    assert (hub.instance().managed_instance_group.id, hub.job(daily).compartment_id) == (WEB, PREVIEW)
    load(engine, oci={"instances": [{"name": "solo", "daily_at": "12:00"}]})
    assert (hub.instance().managed_instance_group, hub.job(daily).time_next_execution) == (None, at(hours=12))
    load(engine, oci={"instances": [{"name": "solo", "autonomous": False}]})
    settle()
    assert [each.id for each in hub.jobs.list_scheduled_jobs(managed_instance_id=SOLO).data.items] == [job.id]
    assert hub.get(request_id).status == "SUCCEEDED"
    assert len(hub.instances.list_managed_instances().data.items) == 15


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"instances": [{"name": "a", "group": "wbe"}]}, 'oci.instances[0].group: "wbe" is not declared; did you mean'),
        ({"instances": [{"name": "a", "compartment": "x"}]}, "oci.instances[0].compartment"),
        ({"groups": [{"name": "a", "software_sources": ["x"]}]}, "oci.groups[0].software_sources"),
        ({"instances": [{"name": "a", "count": 2}, {"name": "a-2"}]}, 'oci.instances[1]: "a-2" is declared twice'),
        ({"instances": [{"name": "a", "id": SOLO}]}, "oci.instances[0]: something else has the id"),
        ({"instances": [{"name": "solo", "id": "ocid1.other"}]}, "oci.instances[0].id"),
        ({"instances": [{"name": "a", "id": "ocid1.a", "count": 2}]}, "oci.instances[0].id"),
        ({"instances": [{"name": "a", "count": 10**12}]}, "at most 20,000"),
        ({"instances": [{"name": "a", "group": "web", "architecture": "AARCH64"}]}, "but its group is"),
        ({"instances": [{"name": "a", "daily_at": "25:00"}]}, "oci.instances[0].daily_at"),
        ({"instances": [{"name": "a", "daily_at": "3:00", "autonomous": False}]}, "only an autonomous instance"),
        ({"instances": [{"name": "a", "os_family": "ORACLE_LINUX9"}]}, 'did you mean "ORACLE_LINUX_9"'),
        ({"compartments": [{"name": "dev", "parent": "test"}]}, "circle"),
        ({"outages": [{"match": {"name": "nobody"}}]}, "oci.outages[0].match: no declared instance matches"),
        ({"outages": [{"from": "2h", "until": "1h"}]}, "oci.outages[0].until"),
        ({"check_in": 0}, "oci.check_in"),
        ({"tenancy": "ocid1.tenancy.oc1..other"}, "oci.tenancy"),
    ],
)
def test_a_mistake_names_its_place_and_changes_nothing(hub, engine, section, message):
    before = hub.instances.list_managed_instances().data
    with pytest.raises(ScenarioError, match=re.escape(message)):
        load(engine, oci=section)
    assert hub.instances.list_managed_instances().data == before

"""The real SDK's four clients behind one object, and shorthands for calling them."""

from functools import cache

import oci
import pytest
from oci import os_management_hub as sdk
from oci.os_management_hub import models

from tests.oci.estate import DEV, SOLO, WEB, at


def failing(*exit_codes, **match):
    """A `jobs:` rule."""
    return {"match": match, "attempts": [{"exit_code": code} for code in exit_codes or [1]]}


def refused(status, code, call, *arguments, **keywords):
    """Gives the error's message."""
    with pytest.raises(oci.exceptions.ServiceError) as caught:
        call(*arguments, **keywords)
    assert (caught.value.status, caught.value.code) == (status, code), caught.value.message
    return caught.value.message


def invalid(call, *arguments, **keywords):
    return refused(400, "InvalidParameter", call, *arguments, **keywords)


class _NoSignature(oci.auth.signers.SecurityTokenSigner):
    def __init__(self):
        pass

    def __call__(self, request, enforce_content_headers=True):
        return request


def client(kind, url):
    quiet = {"circuit_breaker_strategy": oci.circuit_breaker.NoCircuitBreakerStrategy()}
    return kind({}, signer=_NoSignature(), service_endpoint=url, retry_strategy=oci.retry.NoneRetryStrategy(), **quiet)


@cache
class Hub:
    def __init__(self, url):
        self.jobs = client(sdk.ScheduledJobClient, url)
        self.requests = client(sdk.WorkRequestClient, url)
        self.instances = client(sdk.ManagedInstanceClient, url)
        self.groups = client(sdk.ManagedInstanceGroupClient, url)

    def get(self, request_id):
        return self.requests.get_work_request(request_id).data

    def job(self, job_id):
        return self.jobs.get_scheduled_job(job_id).data

    def instance(self, ocid=SOLO):
        return self.instances.get_managed_instance(ocid).data

    def listed(self, **filters):
        """Oldest first."""
        return self.requests.list_work_requests(sort_order="ASC", limit=1000, **filters).data.items

    def children(self, request_id):
        return [self.get(child) for child in self.get(request_id).children_id]

    def errors(self, request_id):
        return self.requests.list_work_request_errors(request_id, sort_order="ASC").data.items

    def logs(self, request_id):
        return self.requests.list_work_request_logs(request_id, sort_order="ASC").data.items

    def update(self, ocid=SOLO, types=("SECURITY",), **keywords):
        details = models.UpdatePackagesOnManagedInstanceDetails(update_types=list(types))
        return started(self.instances.update_packages_on_managed_instance(ocid, details, **keywords))

    def update_group(self, ocid=WEB, types=("SECURITY",)):
        details = models.UpdateAllPackagesOnManagedInstanceGroupDetails(update_types=list(types))
        return started(self.groups.update_all_packages_on_managed_instance_group(ocid, details))

    def rerun(self, request_id, **details):
        return started(self.requests.rerun_work_request(request_id, models.RerunWorkRequestDetails(**details)))

    def schedule(self, *operation_types, rule=None, **details):
        return self.jobs.create_scheduled_job(job_details(*operation_types, rule=rule, **details)).data

    def edit(self, job_id, **details):
        return self.jobs.update_scheduled_job(job_id, models.UpdateScheduledJobDetails(**details)).data


def job_details(*operation_types, rule=None, **details):
    """By default, a security update of `solo` an hour after the start."""
    operations = [models.ScheduledJobOperation(operation_type=kind) for kind in operation_types or ["UPDATE_SECURITY"]]
    defaults = {
        "compartment_id": DEV,
        "schedule_type": "RECURRING" if rule else "ONETIME",
        "recurring_rule": rule,
        "time_next_execution": at(hours=1),
        "operations": operations,
        "managed_instance_ids": None if any(key.endswith("_ids") for key in details) else [SOLO],
    }
    return models.CreateScheduledJobDetails(**defaults | details)


def started(response):
    assert response.status == 202
    return response.headers["opc-work-request-id"]


def instances_of(request):
    """The names of the instances that a work request affects."""
    return [each.identifier.split("..")[1] for each in request.resources if each.entity_type == "INSTANCE"]

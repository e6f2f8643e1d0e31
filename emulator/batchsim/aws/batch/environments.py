"""Compute environments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from batchsim.aws.batch import resources
from batchsim.aws.batch.compute import Compute, machines_named
from batchsim.aws.batch.errors import Refused, require
from batchsim.aws.batch.operations import operation
from batchsim.wire.calls import Json

if TYPE_CHECKING:
    from batchsim.aws.batch.region import Region

_FARGATE_TYPES = ("FARGATE", "FARGATE_SPOT")


class Environment(resources.Resource):
    kind = "compute-environment"
    healthy = "ComputeEnvironment Healthy"

    def __init__(self, region: Region, name: str) -> None:
        super().__init__(region, name, {})
        self.uuid = region.sim.streams.uuid("resource ids")
        self.cluster = f"AWSBatch-{name}-{region.sim.streams.uuid('resource ids')}"
        self.cluster_arn = region.arn(f"cluster/{self.cluster}", "ecs")
        self.compute = Compute(self)

    @property
    def resources(self) -> Json:
        found: Json = self.detail.get("computeResources", {})
        return found

    @property
    def fargate(self) -> bool:
        return self.resources.get("type") in _FARGATE_TYPES

    def configure(self, body: Json) -> None:
        region = self.region
        role = "role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch"
        self.detail = {
            "state": "ENABLED",
            "tags": {},
            **body,
            "computeEnvironmentArn": self.arn,
            "serviceRole": body.get("serviceRole") or f"arn:{region.partition}:iam::{region.account}:{role}",
            "containerOrchestrationType": "ECS",
            "ecsClusterArn": region.arn(f"cluster/{self.cluster}", "ecs"),
            "uuid": self.uuid,
        }
        if self.resources:
            images = [] if self.fargate else [{"imageType": "ECS_AL2023"}]
            self.detail["computeResources"] = {
                "tags": {},
                "instanceTypes": [],
                "ec2Configuration": images,
            } | self.resources
        self.compute.configure()

    def describe(self) -> Json:
        if self.fargate or not self.resources:
            return self.detail
        return self.detail | {
            "computeResources": self.resources | {"desiredvCpus": self.compute.group.millicpus // 1000}
        }


def put_environment(region: Region, body: Json, declared: bool = False) -> Environment:
    name = body["computeEnvironmentName"]
    require(resources.NAME.fullmatch(name), "Compute Environment name should match a valid pattern.")
    if body["type"] == "MANAGED":
        require("computeResources" in body, "computeResources must be provided for a MANAGED compute environment")
        _check_resources(body["computeResources"])
    if not declared:
        resources.check_name_is_free(region.environments, name)
    environment = region.environments[name] = region.environments.get(name) or Environment(region, name)
    environment.configure(body)
    environment.pass_through("CREATING", at_once=declared)
    return environment


@operation
def create_compute_environment(region: Region, body: Json) -> Json:
    return _names(put_environment(region, body))


@operation
def describe_compute_environments(region: Region, body: Json) -> Json:
    return resources.describe(region, region.environments, Environment, body, "computeEnvironments")


@operation
def update_compute_environment(region: Region, body: Json) -> Json:
    environment = resources.lookup(region, region.environments, Environment, body.pop("computeEnvironment"))
    environment.check_can_update()
    if "computeResources" in body:
        require(environment.resources, "computeResources must be provided for a MANAGED compute environment")
        body["computeResources"] = environment.resources | body["computeResources"]
        _check_resources(body["computeResources"])
    environment.configure(environment.detail | body)
    environment.pass_through("UPDATING")
    return _names(environment)


@operation
def delete_compute_environment(region: Region, body: Json) -> Json:
    environment = region.environments.get(region.name_in(body["computeEnvironment"], Environment.kind))
    if environment:
        environment.check_can_delete()
        if any(environment in queue.environments for queue in region.queues.values()):
            raise Refused("Cannot delete, found existing JobQueue relationship.")
        environment.compute.close()
        environment.pass_through("DELETING", lambda: region.environments.pop(environment.name))
    return {}


def _names(environment: Environment) -> Json:
    return {"computeEnvironmentName": environment.name, "computeEnvironmentArn": environment.arn}


def _check_resources(compute: Json) -> None:
    require(compute.get("subnets"), "Resource subnets are required.")
    if compute["type"] not in _FARGATE_TYPES:
        require(compute.get("instanceRole"), "Instance role is required.")
        require(compute.get("instanceTypes"), "Resource instanceTypes are required.")
        machines_named(compute["instanceTypes"])
        require(compute.get("minvCpus", 0) >= 0, "minvCpus should be greater than or equal to 0.")
    require(compute["maxvCpus"] >= compute.get("minvCpus", 0), "maxvCpus should be greater than or equal to minvCpus.")

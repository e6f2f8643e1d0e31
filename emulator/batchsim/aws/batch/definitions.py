"""Job definitions and their revisions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from batchsim.aws.batch import containers, guesses, resources, retries
from batchsim.aws.batch.errors import Refused, require
from batchsim.aws.batch.operations import operation
from batchsim.wire.calls import Json

if TYPE_CHECKING:
    from batchsim.aws.batch.region import Region


class Definition:
    def __init__(self, region: Region, body: Json, revision: int) -> None:
        self.name: str = body["jobDefinitionName"]
        self.arn = region.arn(f"job-definition/{self.name}:{revision}")
        self.fargate = body.get("platformCapabilities") == ["FARGATE"]
        self.container = containers.filled_in(body["containerProperties"], self.fargate)
        self.need = containers.need_of(self.container)
        self.detail = {
            "parameters": {},
            "tags": {},
            **body,
            "jobDefinitionArn": self.arn,
            "revision": revision,
            "status": "ACTIVE",
            "containerProperties": self.container,
            "containerOrchestrationType": "ECS",
        }

    @property
    def active(self) -> bool:
        return bool(self.detail["status"] == "ACTIVE")


def put_definition(region: Region, body: Json, declared: bool = False) -> Definition:
    name = body["jobDefinitionName"]
    require(resources.NAME.fullmatch(name), guesses.DEFINITION_NAME)
    require("containerProperties" in body, guesses.NO_PROPERTIES)
    retries.check_limits(body)
    revisions = [] if declared else region.definitions.get(name, [])
    definition = Definition(region, body, len(revisions) + 1)
    revisions.append(definition)
    region.definitions[name] = revisions
    return definition


def active_definition(region: Region, reference: str) -> Definition:
    """By name (the latest active revision), `name:revision` or ARN."""
    for definition in reversed(_named(region, reference)):
        if definition.active:
            return definition
    name = region.name_in(reference, "job-definition")
    if ":" in name:
        raise Refused(guesses.DEFINITION_NOT_FOUND.format(region.arn(f"job-definition/{name}")))
    raise Refused(guesses.DEFINITION_NAME_NOT_FOUND.format(name))


@operation
def register_job_definition(region: Region, body: Json) -> Json:
    detail = put_definition(region, body).detail
    return {key: detail[key] for key in ("jobDefinitionName", "jobDefinitionArn", "revision")}


@operation
def describe_job_definitions(region: Region, body: Json) -> Json:
    references = body.get("jobDefinitions") or ([body["jobDefinitionName"]] if "jobDefinitionName" in body else None)
    found = [
        each.detail for reference in references or region.definitions for each in reversed(_named(region, reference))
    ]
    chosen = [detail for detail in found if body.get("status", detail["status"]) == detail["status"]]
    return resources.page_of(chosen, body, "jobDefinitions", dict)


@operation
def deregister_job_definition(region: Region, body: Json) -> Json:
    if ":" in region.name_in(body["jobDefinition"], "job-definition"):
        for definition in _named(region, body["jobDefinition"]):
            definition.detail["status"] = "INACTIVE"
    return {}


def _named(region: Region, reference: str) -> list[Definition]:
    name, colon, revision = region.name_in(reference, "job-definition").partition(":")
    revisions = region.definitions.get(name, [])
    if not colon:
        return revisions
    return revisions[int(revision) - 1 : int(revision)] if revision.isdecimal() and len(revision) < 10 else []

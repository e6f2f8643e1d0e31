"""The resources that a scenario's `aws:` section declares."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from batchsim.aws.batch.definitions import put_definition
from batchsim.aws.batch.environments import put_environment
from batchsim.aws.batch.queues import put_queue
from batchsim.aws.batch.region import Region
from batchsim.scenario.errors import ScenarioError
from batchsim.wire.calls import ApiError, Json

Declared = dict[tuple[str, str], tuple[str, Json]]
"""(kind, name): (place in the scenario, request body)"""

# In the order in which they can refer to each other.
_KINDS: dict[str, tuple[str, Callable[[Region, Json, bool], object]]] = {
    "computeEnvironments": ("computeEnvironmentName", put_environment),
    "jobQueues": ("jobQueueName", put_queue),
    "jobDefinitions": ("jobDefinitionName", put_definition),
}


def merge(earlier: Declared, section: Mapping[str, Any]) -> Declared:
    """A later load replaces resources of the same name."""
    later: Declared = {}
    for kind, (name_key, _) in _KINDS.items():
        for number, body in enumerate(section.get(kind, ())):
            place = f"aws.{kind}[{number}]"
            if (kind, body[name_key]) in later:
                raise ScenarioError(f'{place}: "{body[name_key]}" is declared twice')
            later[kind, body[name_key]] = place, body
    return earlier | later


def declare(region: Region, declared: Declared) -> None:
    for kind, (_, put) in _KINDS.items():
        for (declared_kind, _), (place, body) in declared.items():
            if declared_kind == kind:
                try:
                    put(region, deepcopy(body), True)
                except ApiError as error:
                    raise ScenarioError(f"{place}: {error.message}") from None

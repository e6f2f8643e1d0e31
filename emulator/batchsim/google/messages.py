"""Google's protobuf messages, without the proto-plus wrappers, which cost ten times as much.

Every v1 field has the same number in v1alpha, so jobs are kept as v1alpha and narrowed for a v1 caller.
"""

from functools import cache
from importlib import import_module
from typing import Any

from google.protobuf import descriptor_pool, message_factory

from batchsim.sim.times import SECOND

Message = Any

ALPHA = "google.cloud.batch.v1alpha"
OPERATION = "google.longrunning.Operation"
LOG_ENTRY = "google.logging.v2.LogEntry"

_MODULES = {
    "google.cloud.batch.v1": "google.cloud.batch_v1.types",
    ALPHA: "google.cloud.batch_v1alpha.types",
    "google.cloud.location": "google.cloud.location.locations_pb2",
    "google.logging.v2": "google.cloud.logging_v2.types",
    "google.longrunning": "google.longrunning.operations_pb2",
    "google.protobuf": "google.protobuf.empty_pb2",
}


@cache
def kind(name: str) -> Any:
    """A message class by its full name; a bare name is one of v1alpha's. Its package is imported on first use."""
    full_name = name if "." in name else f"{ALPHA}.{name}"
    import_module(_MODULES[full_name.rpartition(".")[0]])
    return message_factory.GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(full_name))


def to_bytes(message: Message) -> bytes:
    """The order of a map would otherwise differ between processes."""
    data: bytes = message.SerializeToString(deterministic=True)
    return data


def span(time_ms: int) -> dict[str, int]:
    """The fields of a Timestamp or a Duration."""
    return {"seconds": time_ms // SECOND, "nanos": time_ms % SECOND * 1_000_000}


def milliseconds(message: Message) -> int:
    """Of a Timestamp or a Duration."""
    total: int = message.seconds * SECOND + message.nanos // 1_000_000
    return total


def enum_name(message: Message, field: str) -> str | None:
    """None for a number that the enum does not have, which protobuf lets through."""
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(getattr(message, field))
    return value.name if value else None

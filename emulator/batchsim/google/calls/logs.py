"""Cloud Logging's ListLogEntries, over what tasks have printed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import orjson

from batchsim.google import names
from batchsim.google.calls import listing
from batchsim.google.errors import require
from batchsim.google.job import BatchJob
from batchsim.google.messages import LOG_ENTRY, Message, kind, span, to_bytes
from batchsim.google.methods import Page, method
from batchsim.google.task import Task
from batchsim.sim.attempt import Attempt
from batchsim.sim.outcome import LogLine
from batchsim.sim.times import DAY
from batchsim.wire import paging

if TYPE_CHECKING:
    from batchsim.google.cloud import Google

RETENTION_MS = 30 * DAY
_USUAL_PAGE_SIZE, _MAX_PAGE_SIZE, _MAX_RESOURCES = 50, 1000, 100
_ORDERS = ("", "timestamp", "timestamp asc", "timestamp desc")
_KEPT_SNAPSHOTS = 64
_LINES_PER_SNAPSHOT = 2**32
_MAX_JSON_BRACKETS = 30  # Protobuf refuses messages that are nested 100 deep, and each level of JSON takes three.
_JOB_UID_PATHS = (("labels", "job_uid"), ("resource", "labels", "job_id"))


class Line(NamedTuple):
    line: LogLine
    number: int
    attempt: Attempt
    task: Task


class Snapshots:
    """The lines of the latest queries that have more pages, so that a further page need not gather them again."""

    def __init__(self) -> None:
        self._kept: dict[int, list[Line]] = {}
        self._count = 0

    def token_for(self, lines: list[Line], position: int) -> str:
        number = next((number for number, kept in self._kept.items() if kept is lines), None)
        if number is None:
            number = self._count = self._count + 1
            self._kept[number] = lines
            self._kept.pop(number - _KEPT_SNAPSHOTS, None)
        return paging.token_for(number * _LINES_PER_SNAPSHOT + position)

    def resume(self, token: str) -> tuple[list[Line], int]:
        number, position = divmod(paging.position_of(token) or 0, _LINES_PER_SNAPSHOT)
        if number not in self._kept:
            raise paging.BadToken(token)
        return self._kept[number], position


@method("POST entries:list", "ListLogEntriesResponse", "", "*", "google.logging.v2.LoggingServiceV2", ("v2",))
def list_log_entries(cloud: Google, request: Message) -> Page:
    require(0 < len(request.resource_names) <= _MAX_RESOURCES, "resource_names", "There must be from 1 to 100.")
    require(0 <= request.page_size <= _MAX_PAGE_SIZE, "page_size", "It must be from 0 to 1000.")
    require(request.order_by.lower() in _ORDERS, "order_by", 'It must be "timestamp asc" or "timestamp desc".')
    chosen = listing.filter_of(request, LOG_ENTRY)
    if request.page_token:
        lines, start = cloud.log_snapshots.resume(request.page_token)
    else:
        pins = dict(chosen.pins) if chosen else {}
        jobs = list(_jobs(cloud, request.resource_names, pins))
        cloud.sim.pacer.read_list((*request.resource_names, request.filter), (job for job in jobs if not job.done))
        lines, start = sorted(_lines(jobs, pins), key=lambda each: each.line.time_ms), 0
        if request.order_by.lower().endswith("desc"):
            lines.reverse()
    return listing.fill_page(
        ((position, lines[position]) for position in range(start, len(lines))),
        _entry,
        chosen,
        request.page_size or _USUAL_PAGE_SIZE,
        lambda position: cloud.log_snapshots.token_for(lines, position),
    )


def _jobs(cloud: Google, resources: Sequence[str], pins: Mapping[tuple[str, ...], Sequence[str]]) -> Iterator[BatchJob]:
    ids = [names.parse(resource.partition("/locations/")[0], names.PROJECT)[0] for resource in resources]
    uids = next((pins[path] for path in _JOB_UID_PATHS if path in pins), None)
    for project in dict.fromkeys(map(cloud.project, ids)):
        logged = project.logged
        yield from logged.values() if uids is None else (logged[uid.lower()] for uid in uids if uid.lower() in logged)


def _lines(jobs: Sequence[BatchJob], pins: Mapping[tuple[str, ...], Sequence[str]]) -> Iterator[Line]:
    task_ids = pins.get(("labels", "task_id"))
    for job in jobs:
        indexes = dict.fromkeys(each.rpartition("-")[2] for each in task_ids or ())
        oldest_ms = job.sim.clock.now_ms - RETENTION_MS
        for task in filter(None, map(job.task, indexes)) if task_ids else job.children:
            for attempt in task.attempts:
                for number, line in enumerate(attempt.log, attempt.dropped_log_lines):
                    if line.time_ms >= oldest_ms:
                        yield Line(line, number, attempt, task)


def _entry(found: Line) -> bytes:
    line, number, attempt, task = found
    job = task.job
    assert attempt.instance
    zone = attempt.instance.pool.zone
    if _is_generic(job.spec):
        labels = {"project_id": job.project_id, "location": zone, "job": job.id, "task_id": task.id}
        resource = {"type": "generic_task", "labels": labels}
    else:
        labels = {"resource_container": job.project_id, "location": zone, "job_id": job.id}
        resource = {"type": "batch.googleapis.com/Job", "labels": labels}
    entry = kind(LOG_ENTRY)(
        log_name=f"projects/{job.project_id}/logs/batch_task_logs",
        resource=resource,
        timestamp=span(line.time_ms),
        receive_timestamp=span(line.time_ms),
        severity="ERROR" if line.stderr else "INFO",
        insert_id=f"{job.serial:010x}{task.index:05x}{attempt.number:x}{number:08x}",
        labels={**job.labels, "job_uid": job.id, "task_id": task.id, "task_group_name": job.group_name},
        text_payload=line.text,
    )
    if line.text.startswith("{") and line.text.count("{") + line.text.count("[") <= _MAX_JSON_BRACKETS:
        with suppress(orjson.JSONDecodeError):
            _set_json(entry, orjson.loads(line.text))
    return to_bytes(entry)


def _set_json(entry: Message, fields: dict[str, object]) -> None:
    severities = entry.DESCRIPTOR.fields_by_name["severity"].enum_type.values_by_name
    if (severity := str(fields.get("severity")).upper()) in severities:
        entry.severity = severity
        del fields["severity"]
    entry.json_payload.SetInParent()
    entry.json_payload.update(fields)


@lru_cache(maxsize=16)
def _is_generic(spec: bytes) -> bool:
    return bool(kind("Job").FromString(spec).logs_policy.cloud_logging_option.use_generic_task_monitored_resource)

"""Batch's wire format: REST with JSON bodies."""

from functools import partial

import orjson

from batchsim.aws.batch import definitions, environments, guesses, job_calls, queues, submit  # noqa: F401
from batchsim.aws.batch.errors import Invalid
from batchsim.aws.batch.operations import OPERATIONS, Operation
from batchsim.aws.batch.region import Region
from batchsim.schema import find_problem
from batchsim.wire.calls import ApiError, Call, RateLimit
from batchsim.wire.http import Request, Response
from batchsim.wire.paging import BadToken

_CALLS_PER_SECOND = {"SubmitJob": 50, "SubmitServiceJob": 5}


def route(region: Region, request: Request) -> Call[Response]:
    operation = OPERATIONS.get(request.path)
    if operation is None or request.method != "POST":
        raise ApiError(
            404, "UnknownOperationException", f"AWS Batch has no operation at {request.method} {request.path}"
        )
    rate = _CALLS_PER_SECOND.get(operation.name)
    limit = RateLimit(region.arn(operation.name), rate, 1000) if rate else None
    return Call(operation.name, operation.writes, partial(_run, region, operation, request.body), limit)


def refusal(error: ApiError, request_id: str) -> Response:
    message = error.message
    if isinstance(error, Invalid):
        message = f"Error executing request, Exception : {message}, RequestId: {request_id}"
    headers = [*_headers(request_id), ("x-amzn-errortype", error.code)]
    return Response(error.status, headers, orjson.dumps({"__type": error.code, "message": message}))


def _run(region: Region, operation: Operation, raw: bytes) -> Response:
    try:
        body = orjson.loads(raw or b"{}")
    except orjson.JSONDecodeError:
        raise Invalid(guesses.BAD_JSON) from None
    if problem := find_problem(operation.schema, body):
        raise Invalid(str(problem))
    try:
        answer = operation.handler(region, body)
    except BadToken:
        raise Invalid(guesses.BAD_TOKEN) from None
    return Response(200, _headers(region.sim.streams.uuid("request ids")), orjson.dumps(answer))


def _headers(request_id: str) -> list[tuple[str, str]]:
    return [("content-type", "application/json"), ("x-amzn-requestid", request_id)]

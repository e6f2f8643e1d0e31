"""A job as DescribeJobs and ListJobs show it."""

import orjson

from batchsim.aws.batch.job import BatchAttempt, BatchJob
from batchsim.wire.calls import Json


def described(job: BatchJob) -> object:
    if job.rendered is None:
        job.rendered = orjson.Fragment(orjson.dumps(detail(job)))
    return job.rendered


def detail(job: BatchJob) -> Json:
    spec, attempt = job.spec, _current(job)
    container: Json = spec.container | {"networkInterfaces": []} | (_run_details(job, attempt) if attempt else {})
    return _present(
        **_common(job),
        jobQueue=spec.queue.arn,
        attempts=[_attempt(job, each) for each in job.attempts if each.ending],
        retryStrategy=spec.retry_strategy,
        dependsOn=spec.depends_on,
        parameters=spec.parameters,
        container=container,
        timeout=spec.timeout,
        tags=spec.tags,
        platformCapabilities=spec.definition.detail.get("platformCapabilities", []),
        eksAttempts=[],
    )


def summary(job: BatchJob) -> Json:
    attempt = _current(job)
    container = (
        _present(exitCode=attempt.exit_code, reason=attempt.outcome.reason if job.done else None) if attempt else None
    )
    return _present(**_common(job), container=container)


def log_stream_name(job: BatchJob, attempt: BatchAttempt) -> str:
    return f"{job.definition[:200]}/default/{attempt.task_id}"


def _current(job: BatchJob) -> BatchAttempt | None:
    return job.attempts[-1] if job.attempts and job.state != "RUNNABLE" else None


def _common(job: BatchJob) -> Json:
    attempt, stopped = _current(job), job.stop_reason is not None
    return {
        "jobArn": job.arn,
        "jobName": job.name,
        "jobId": job.id,
        "status": job.state,
        "statusReason": job.reason,
        "createdAt": job.created_ms,
        "startedAt": attempt and attempt.started_ms,
        "stoppedAt": job.ended_ms,
        "jobDefinition": job.spec.definition.arn,
        "isCancelled": (stopped and not job.terminated) or None,
        "isTerminated": job.terminated or None,
    }


def _attempt(job: BatchJob, attempt: BatchAttempt) -> Json:
    return _present(
        container=_run_details(job, attempt) | {"networkInterfaces": []},
        startedAt=attempt.started_ms,
        stoppedAt=attempt.ended_ms,
        statusReason=attempt.status_reason,
    )


def _run_details(job: BatchJob, attempt: BatchAttempt) -> Json:
    region, cluster, instance = job.spec.queue.region, attempt.environment.cluster, attempt.instance
    host = instance and not job.spec.definition.fargate and f"container-instance/{cluster}/{instance.id[3:] * 2}"
    return _present(
        containerInstanceArn=region.arn(host, "ecs") if host else None,
        taskArn=region.arn(f"task/{cluster}/{attempt.task_id}", "ecs"),
        exitCode=attempt.exit_code,
        reason=attempt.outcome.reason if attempt.ending else None,
        logStreamName=log_stream_name(job, attempt),
    )


def _present(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}

"""Retry strategies and timeouts."""

from batchsim.aws.batch.errors import require
from batchsim.wire.calls import Json

_CONDITIONS = ("onExitCode", "onReason", "onStatusReason")


def check_limits(body: Json) -> None:
    """Checks the `retryStrategy` and `timeout` of a definition or a submission, and fills the strategy in."""
    if strategy := body.get("retryStrategy"):
        require("attempts" in strategy, "RetryAttempts must be provided with retry strategy.")
        require(1 <= strategy["attempts"] <= 10, "RetryAttempts must be between 1 and 10.")
        rules = strategy.get("evaluateOnExit", [])
        require(len(rules) <= 5, "Up to 5 evaluateOnExit condition can be specified.")
        body["retryStrategy"] = strategy | {
            "evaluateOnExit": [rule | {"action": rule["action"].lower()} for rule in rules]
        }
    if "timeout" in body:
        seconds = body["timeout"].get("attemptDurationSeconds", 60)
        require(seconds >= 60, "AttemptDurationSeconds in Timeout must be at least 60 seconds.")


def allows_retry(strategy: Json, exit_code: int | None, reason: str | None, status_reason: str | None) -> bool:
    """The first matching rule decides; with none, the job is retried."""
    facts = dict(zip(_CONDITIONS, ("" if exit_code is None else str(exit_code), reason, status_reason), strict=True))
    for rule in strategy["evaluateOnExit"]:
        if all(_matches(rule[key], fact or "") for key, fact in facts.items() if key in rule):
            return bool(rule["action"] == "retry")
    return True


def _matches(pattern: str, fact: str) -> bool:
    return fact.startswith(pattern[:-1]) if pattern.endswith("*") else fact == pattern

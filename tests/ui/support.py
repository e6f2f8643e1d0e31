import json

from batchsim.wire.http import Request


def post(engine, path, body):
    """Straight to the engine: an SDK would take most of the time."""
    response = engine.handle(Request("POST", path, "", {}, json.dumps(body).encode()))
    assert response.status < 300, response.body


def submit_many(engine, names):
    for name in names:
        post(engine, "/v1/submitjob", {"jobName": name, "jobQueue": "default", "jobDefinition": "hello"})

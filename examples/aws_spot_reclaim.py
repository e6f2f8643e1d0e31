"""A two-hour spot job is reclaimed at minute 40, is retried by a `Host EC2*` rule, and succeeds.

batchsim serve --scenario examples/aws_spot_reclaim.yaml &
eval "$(batchsim env)" && python examples/aws_spot_reclaim.py
"""

import time

import boto3

batch = boto3.client("batch")
job_id = batch.submit_job(
    jobName="train-model",
    jobQueue="spot",
    jobDefinition="train",
    retryStrategy={
        "attempts": 3,
        "evaluateOnExit": [{"onStatusReason": "Host EC2*", "action": "RETRY"}, {"onReason": "*", "action": "EXIT"}],
    },
)["jobId"]

status = None
while status not in ("SUCCEEDED", "FAILED"):
    time.sleep(0.01)
    (job,) = batch.describe_jobs(jobs=[job_id])["jobs"]
    if job["status"] != status:
        print(status := job["status"])

for number, attempt in enumerate(job["attempts"], 1):
    minutes = (attempt["stoppedAt"] - attempt["startedAt"]) // 60_000
    print(f"Attempt {number} ran {minutes} minutes: {attempt['statusReason']}")

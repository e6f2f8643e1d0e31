"""A GPU job sits in RUNNABLE through a three-hour shortage, `batchsim explain` says why, and it then runs.

batchsim serve --scenario examples/aws_gpu_shortage.yaml &
eval "$(batchsim env)" && python examples/aws_gpu_shortage.py
"""

import subprocess
import sys
import time

import boto3

batch = boto3.client("batch")
batch.create_compute_environment(
    computeEnvironmentName="gpu",
    type="MANAGED",
    computeResources={
        "type": "EC2",
        "minvCpus": 0,
        "maxvCpus": 192,
        "instanceTypes": ["p4d"],
        "instanceRole": "ecsInstanceRole",
        "subnets": ["subnet-0123456789abcdef0"],
        "securityGroupIds": ["sg-0123456789abcdef0"],
    },
)
batch.create_job_queue(
    jobQueueName="gpu", priority=1, computeEnvironmentOrder=[{"order": 1, "computeEnvironment": "gpu"}]
)
amounts = {"VCPU": "32", "MEMORY": "262144", "GPU": "8"}
batch.register_job_definition(
    jobDefinitionName="finetune",
    type="container",
    containerProperties={
        "image": "trainer",
        "resourceRequirements": [{"type": kind, "value": value} for kind, value in amounts.items()],
    },
)
job_id = batch.submit_job(jobName="finetune", jobQueue="gpu", jobDefinition="finetune")["jobId"]

job = {"status": "SUBMITTED"}
while job["status"] not in ("SUCCEEDED", "FAILED"):
    time.sleep(0.01)
    (job,) = batch.describe_jobs(jobs=[job_id])["jobs"]
    if job.get("statusReason", "").startswith("CAPACITY:"):
        subprocess.run([sys.executable, "-m", "batchsim", "explain", job_id], check=True)

print(f"{job['status']} after waiting {(job['startedAt'] - job['createdAt']) / 3_600_000:.1f} hours")

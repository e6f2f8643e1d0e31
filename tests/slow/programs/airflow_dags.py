"""Ordinary DAGs, which know nothing of batchsim."""

from airflow.providers.amazon.aws.operators.batch import BatchOperator
from airflow.providers.google.cloud.operators.cloud_batch import CloudBatchSubmitJobOperator
from airflow.sdk import DAG

GOOGLE_JOB = {
    "task_groups": [{"task_spec": {"runnables": [{"script": {"text": "./train"}}], "max_retry_count": 1}}],
    "allocation_policy": {"instances": [{"policy": {"provisioning_model": "SPOT"}}]},
}

for mode in ("plain", "deferred"):
    with DAG(f"aws_{mode}"):
        BatchOperator(
            task_id="train",
            job_name="train",
            job_queue="default",
            job_definition="hello",
            retry_strategy={"attempts": 2},
            awslogs_enabled=True,
            deferrable=mode == "deferred",
        )
    with DAG(f"google_{mode}"):
        CloudBatchSubmitJobOperator(
            task_id="train",
            project_id="research",
            region="us-central1",
            job_name="train",
            job=GOOGLE_JOB,
            deferrable=mode == "deferred",
        )

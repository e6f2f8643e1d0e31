"""SageMaker training jobs, with their service environments and quota shares."""

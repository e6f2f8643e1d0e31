"""The variables that lead a job's own AWS and gcloud calls back to the emulator."""


def job_variables(url: str, token: str | None, region: str) -> dict[str, str]:
    return {
        "BATCHSIM_URL": url,
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "batchsim",
        "AWS_SECRET_ACCESS_KEY": "batchsim",
        "AWS_SESSION_TOKEN": token or "batchsim",
        "AWS_DEFAULT_REGION": region,
        "AWS_REGION": region,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_BATCH": f"{url}/",
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING": f"{url}/",
        "CLOUDSDK_AUTH_ACCESS_TOKEN": token or "batchsim",
        "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
        "NO_GCE_CHECK": "true",
    }

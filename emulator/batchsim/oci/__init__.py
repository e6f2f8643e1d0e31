"""Oracle Autonomous Linux jobs: the scheduled jobs and work requests of OCI's OS Management Hub API."""

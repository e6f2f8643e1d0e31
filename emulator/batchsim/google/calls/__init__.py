"""The API's methods, by resource. Importing this fills the table in `methods`."""

from batchsim.google.calls import allowances, jobs, locations, logs, operations, tasks  # noqa: F401

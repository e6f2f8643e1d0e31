"""The JSON Schemas, installed as the package `batchsim_schemas`."""

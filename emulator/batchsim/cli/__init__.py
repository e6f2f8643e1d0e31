"""The `batchsim` command."""

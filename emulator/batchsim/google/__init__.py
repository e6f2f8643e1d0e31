"""Google Cloud Batch, and the part of Cloud Logging that holds its logs."""

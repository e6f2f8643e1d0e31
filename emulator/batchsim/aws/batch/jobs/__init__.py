"""Container jobs: their calls, their lives and their descriptions."""

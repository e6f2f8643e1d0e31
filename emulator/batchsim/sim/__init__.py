"""The simulation kernel. It knows no cloud, no HTTP, no thread and no wall time."""

"""Real work for attempts, when asked: a Python function, a local process or a container."""

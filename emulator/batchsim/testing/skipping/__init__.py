"""Sleep skipping. It runs in other programs' interpreters too, so it needs only the standard library."""

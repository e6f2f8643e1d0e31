"""The user's rules: outcomes, shortages, interruptions and API faults."""

"""What the clouds share at their edge: requests, calls, errors, page tokens and start-up options."""

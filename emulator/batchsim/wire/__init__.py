"""What the clouds share at their edge: requests, calls, errors, schemas and paging."""

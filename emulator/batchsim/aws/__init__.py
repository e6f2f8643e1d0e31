"""AWS Batch, and the calls to other AWS services that its clients make on the way."""

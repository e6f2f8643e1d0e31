"""The image's health check. A slim base has no curl."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("BATCHSIM_PORT") or 4750))
connection.request("GET", "/_batchsim/health")
sys.exit(connection.getresponse().status != 200)

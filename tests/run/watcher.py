"""`watcher.py FILE COMMAND...` under `batchsim run`: runs the command, then saves the emulator's jobs."""

import json
import os
import subprocess
import sys
from pathlib import Path

from batchsim.server.remote import Remote

control = Remote(os.environ["BATCHSIM_URL"], os.environ.get("BATCHSIM_TOKEN"))


def jobs(parent=None):
    return [job | {"children": jobs(job["id"])} for job in control("jobs", parent=parent)["jobs"]]


code = subprocess.call(sys.argv[2:])
Path(sys.argv[1]).write_text(json.dumps(jobs()))
sys.exit(code)

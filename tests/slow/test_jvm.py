"""The JVM has proxy and trust settings of its own, which Google's Java libraries follow."""

import json
from pathlib import Path

import pytest

from tests.run.support import run

GET = ["java", Path(__file__).parent / "programs" / "Get.java"]


@pytest.mark.parametrize("options", [[], ["--allow-host", "other.invalid"]])
def test_googles_address_leads_to_the_emulator(options):
    done = run(*options, *GET, "https://batch.googleapis.com/_batchsim/health")
    assert json.loads(done.stdout)["status"] == "ok"


def test_another_host_is_refused():
    assert (
        "403 batchsim refused a connection to other.invalid" in run(*GET, "https://other.invalid", check=False).stderr
    )

import subprocess
from pathlib import Path

from tests.support import ROOT, TOOLS


def test_the_fixture_serves_aiobotocore_under_pytest_asyncio():
    cases = Path(__file__).with_name("aiobotocore_cases.py")
    command = [TOOLS / "aiobotocore/bin/pytest", "-q", "--noconftest", "--asyncio-mode=auto", cases]

    subprocess.run(command, cwd=ROOT, check=True)

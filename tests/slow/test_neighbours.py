import subprocess
from pathlib import Path

from tests.support import ROOT, TOOLS


def test_the_fixture_works_on_the_oldest_pytest_beside_other_libraries():
    cases = Path(__file__).with_name("neighbours_cases.py")

    subprocess.run(
        [TOOLS / "neighbours/bin/pytest", "-q", "--noconftest", "--timeout=120", cases], cwd=ROOT, check=True
    )

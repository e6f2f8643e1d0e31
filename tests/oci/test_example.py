import subprocess
import sys

from tests.support import ROOT


def test_only_the_three_that_failed_run_again():
    example = ROOT / "examples" / "oci_rerun"
    command = [sys.executable, "-m", "batchsim", "run", "--scenario", f"{example}.yaml", "--"]
    output = subprocess.check_output([*command, sys.executable, f"{example}.py"], text=True)
    assert output.splitlines() == [
        f"Update FAILED on {', '.join(f'web-{number}' for number in range(1, 11))}",
        "  web-2 failed",
        "  web-5 failed",
        "  web-9 failed",
        "Rerun SUCCEEDED on web-2, web-5, web-9",
    ]

import os
import subprocess
import sys

import pytest

from tests.sim import invariants
from tests.sim.workloads import Workload
from tests.support import ROOT


@pytest.mark.parametrize("seed", range(60))
def test_a_bad_day_breaks_no_rule_and_everything_ends_once_it_is_over(seed):
    workload = Workload(seed)
    workload.engine.listeners.append(lambda _: invariants.check_fleet(workload.sim))
    workload.run()

    invariants.check_history(workload.sim)
    invariants.check_all_ended(workload.sim)
    workload.engine.advance(3_600_000)
    assert not workload.sim.fleet.instances


def test_a_seed_replays_byte_for_byte_in_any_process():
    def digest(seed, hash_seed):
        command, variables = [sys.executable, "-m", "tests.sim.workloads", seed], {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, cwd=ROOT, env=os.environ | variables)

    assert digest("5", "1") == digest("5", "2") != digest("6", "1")


@pytest.mark.parametrize("seed", range(5))
def test_more_polls_change_nothing(seed):
    assert Workload(seed).run() == Workload(seed, extra_polls=True).run()

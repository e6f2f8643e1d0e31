"""One test, under 100 different bad days.

pytest examples/orchestrator -k naive      # finds the three bugs
pytest examples/orchestrator -k careful    # passes
"""

import runpy
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.batchsim(scenario=HERE / "bad_days.yaml", seeds=100)
@pytest.mark.parametrize("version", ["naive", "careful"])
def test_the_pipeline_ends_cleanly(batchsim, version):
    orchestrator = runpy.run_path(str(HERE / f"{version}.py"))
    began = batchsim.now

    with suppress(orchestrator["PipelineFailed"]):  # Giving up is fine. Crashing is not.
        orchestrator["run_pipeline"]("nightly", ["extract", "train", "publish"])

    submitted = Counter(job.name for job in batchsim.jobs())
    assert max(submitted.values()) == 1, "a step was submitted twice"
    assert batchsim.now - began < timedelta(hours=12), "the pipeline neither ended nor gave up overnight"
    batchsim.advance("5m")
    assert batchsim.unfinished() == [], "a job was left behind"

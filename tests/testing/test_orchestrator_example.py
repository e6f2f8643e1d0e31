import re

from tests.support import ROOT


def test_the_sweep_finds_the_three_bugs_and_passes_the_corrected_orchestrator(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")

    result = project.runpytest_subprocess(ROOT / "examples" / "orchestrator", "--tb=no", "-rfp")

    failures = re.findall(r"FAILED \S+\[(\S+)\] - (.*)", result.stdout.str())
    assert {message for _, message in failures} == {
        "AssertionError: a step was submitted twice",
        "KeyError: 'exitCode'",
        "AssertionError: the pipeline neither ended nor gave up overnight",
    }
    assert len(re.findall(r"PASSED \S+careful", result.stdout.str())) == 100

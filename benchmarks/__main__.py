"""Runs every `bench_*.py` here, or those named on the command line, and prints a Markdown table for each."""

import sys
from importlib import import_module
from pathlib import Path

names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
for name in names:
    module = import_module(f"benchmarks.bench_{name}")
    print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')}\n")
    print("| Work | batchsim | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|")
    for row in module.rows():
        print(row, flush=True)

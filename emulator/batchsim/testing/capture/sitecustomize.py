"""`batchsim run` puts this file on PYTHONPATH, so that Python programs skip their sleeps.

Any Python may load it, also one that is too old for batchsim or does not have it installed.
"""
# ruff: noqa: PTH118, PTH120
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import sys

_HERE = os.path.dirname(__file__)


def _install():
    sys.path.append(os.path.join(_HERE, "lent"))  # Last, so that it hides none of the program's own libraries.
    from batchsim.testing import child

    child.install()


def _run_the_one_that_this_hides():
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec = PathFinder.find_spec(__name__, sys.path[sys.path.index(_HERE) + 1 :])
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize" and sys.version_info >= (3, 5):
    if sys.version_info >= (3, 11) and "BATCHSIM_URL" in os.environ:
        _install()
    _run_the_one_that_this_hides()

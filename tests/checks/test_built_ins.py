"""Every built-in keeps its contract.

The suite's last check compiles a whole solver for the plugin, so here it runs for one plugin of each kind, in
tests/cli/test_new_plugin.py. `proxframe check --all` runs it for all of them.
"""

import numpy as np
import pytest

import proxframe as pf
from proxframe.checks import check_plugins
from proxframe.registry import catalogue

BUILT_INS = [
    entry.plugin for kind in catalogue().kinds() for entry in catalogue().entries(kind) if entry.origin == "proxframe"
]
SHARES = 4  # each is one process, and one test for pytest-xdist to place


def assert_all_pass(specs):
    reports = check_plugins(specs, quick=True)
    assert [str(report) for report in reports if report.failures] == []
    assert all(any(found.outcome == "ok" for found in report.findings) for report in reports)


@pytest.mark.parametrize("share", range(SHARES))
def test_with_default_parameters(share):
    assert_all_pass(BUILT_INS[share::SHARES])


def test_with_arrays_and_other_options():
    rng = np.random.default_rng(0)
    assert_all_pass(
        [
            pf.plugin("l1", weights=[0, 1, 2, 0.5], lower=-1),
            pf.plugin("group-lasso:groups=2", weights=[1, 0.5, 3]),
            pf.plugin("affine", matrix=rng.normal(size=(2, 5)), target=[1, 2]),
            "top-k:3",
            "tweedie:3",
            "cox:efron",
        ]
    )

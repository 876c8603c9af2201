"""The contract suite as one call, for a plugin's own tests."""

from typing import Any

from proxframe.checks import Report, check_plugins
from proxframe.registry import Spec, plugin


def check_plugin(spec: Spec, kind: str | None = None, **parameters: Any) -> Report:
    """Run what `proxframe check` runs on a spec, an instance or a class. Raises AssertionError if a check fails."""
    __tracebackhide__ = True
    (report,) = check_plugins([plugin(spec, kind, **parameters)])
    if report.failures:
        raise AssertionError(str(report))
    return report

"""The contract suite behind `proxframe check` and `proxframe.testing`: one file of checks for each kind of plugin."""

from proxframe.checks.runner import Finding, Report, check_plugins

__all__ = ["Finding", "Report", "check_plugins"]

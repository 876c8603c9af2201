"""From the user's arrays to checked, coded data."""

from proxframe.data.sample import Sample, check_sample

__all__ = ["Sample", "check_sample"]

"""Wording that the commands share."""

from typing import Any


def data_lines(path: str | None, training: Any, scores: dict[str, float] | None = None) -> list[tuple[str, str]]:
    """For a summary: what was fitted, and how it scored on a test file."""
    lines = [("data", f"{path or 'generated'} ({training.summary})")]
    return [*lines, ("test", scores_in_words(scores))] if scores else lines


def scores_in_words(scores: dict[str, float]) -> str:
    """The result of `Model.evaluate`, on one line."""
    return ", ".join(f"{'mean loss' if name == 'loss' else name} {value:.6g}" for name, value in scores.items())

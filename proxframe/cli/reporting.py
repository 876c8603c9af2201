"""Wording that the commands share."""


def scores_in_words(scores: dict[str, float]) -> str:
    """The result of `Model.evaluate`, on one line."""
    return ", ".join(f"{'mean loss' if name == 'loss' else name} {value:.6g}" for name, value in scores.items())

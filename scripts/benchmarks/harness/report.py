"""Judging results, and putting them in words."""

import math
import statistics
from types import ModuleType
from typing import Any

from benchmarks.harness.cases import Figure, Race

Row = dict[str, Any]


def judge(case: Race | Figure, result: Row) -> Row:
    """The result with its `target` in words, and `met`, which is None where there is nothing to judge."""
    row = {"case": case.name, **result, "target": "", "met": False if "failed" in result else None}
    if isinstance(case, Figure):
        figure, least, most = result.get("value"), case.at_least, case.at_most
        row["unit"] = case.unit
    else:
        peer = fastest_peer(result)
        known = peer and not ("cut_off" in result and peers_cut_off(result))
        figure, least, most = peer[1] / result["seconds"] if known else None, case.target, None
        row["ratio"] = figure
    if least is not None or most is not None:
        row["target"] = f"at least {least:.3g}" if most is None else f"at most {most:.3g}"
        # With no figure, as when every peer has failed, the target has not been shown to be met.
        within = figure is not None and (least or -math.inf) <= figure <= (math.inf if most is None else most)
        row["met"] = bool(within) and "cut_off" not in result
    return row


def fastest_peer(result: Row) -> tuple[str, float] | None:
    """Its name and seconds. Where no peer was timed properly, rough times count, and then those of a cut-off."""
    for kind in ("seconds", "rough", "exceeds"):
        if times := {name: note[kind] for name, note in result.get("peers", {}).items() if kind in note}:
            return min(times.items(), key=lambda item: item[1])
    return None


def peers_cut_off(result: Row) -> bool:
    """Whether the time of the `fastest_peer` is only a bound."""
    return all("dropped" in note for note in result["peers"].values())


def ranking(rows: list[Row]) -> list[Row]:
    """The races from the worst to the best, after those that gave no ratio."""
    return sorted((row for row in rows if "ratio" in row), key=lambda row: row["ratio"] or 0)


def ratio_text(row: Row) -> str:
    """Where one side was cut off, the ratio is a bound."""
    if not row["ratio"]:
        return "no ratio"
    bound = "under " if "cut_off" in row else "over " if peers_cut_off(row) else ""
    return f"{bound}{row['ratio']:{'.2f' if row['ratio'] >= 0.1 else '.2g'}} x"


def summarise(suite: ModuleType, rows: list[Row], whole: bool) -> list[Row]:
    """The geometric mean of the ratios, which is judged only over the `whole` suite."""
    ratios = [row["ratio"] for row in rows if row.get("ratio")]
    if len(ratios) < 2:
        return []
    mean = statistics.geometric_mean(ratios)
    target = getattr(suite, "GEOMETRIC_MEAN", None) if whole else None
    return [judge(Figure(f"geometric mean of {len(ratios)} ratios", lambda: mean, "x", None, target), {"value": mean})]


def describe(row: Row) -> str:
    verdict = {True: "met", False: "MISSED", None: ""}[row["met"]]
    head, tail = f"{row['case']:<46}", f"  {row['target']}: {verdict}" if row["target"] and verdict else ""
    for ending in ("failed", "skipped"):
        if ending in row:
            return f"{head} {ending.upper()}: {row[ending]}"
    if "value" in row:
        return f"{head} {row['value']:9.3g} {row['unit']}{tail}" + (f"\n    {row['note']}" if "note" in row else "")
    ours = [f"at {row['setting']}"] * (row["setting"] is not None) + ["cut off, not accurate"] * ("cut_off" in row)
    ours += [f"{duration(row['default_seconds'])} by default"] if "default_seconds" in row else []
    ours += [f"{name} {duration(seconds)}" for name, seconds in row.get("variants", {}).items()]
    ranked = sorted(row["peers"].items(), key=lambda item: item[1].get("seconds", item[1].get("rough", math.inf)))
    peers = "; ".join(_peer(name, note) for name, note in ranked)
    source = "saved by an earlier run, for tuning only: " if row["saved"] else ""
    details = f"  ({', '.join(ours)})" if ours else ""
    return f"{head} {duration(row['seconds']):>10} {ratio_text(row):>9}{tail}{details}\n    {source}{peers}"


def _peer(name: str, note: Row) -> str:
    if "dropped" in note:
        return f"{name} dropped ({note['dropped']})"
    return f"{name} {duration(note['seconds'])}" if "seconds" in note else f"{name} roughly {duration(note['rough'])}"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"

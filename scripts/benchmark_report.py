"""Turn the JSON of a benchmark run into the tables of docs/benchmarks.md and the README's chart."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from benchmarks.harness.report import Row, duration, fastest_peer, peers_cut_off, ranking, ratio_text

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- scripts/benchmark_report.py writes everything below this line. -->\n"
WORST = 10  # of the sweep's cases are listed
TITLES = {
    "race": "The race, without an intercept",
    "race_intercept": "The race, with an intercept",
    "untuned": "Generated shapes, in the slower storage order",
    "drawn": "Problems drawn at random",
    "smooth": "Ridge penalties on large data",
    "svm": "Squared hinge, with no intercept",
    "models": "Other losses and penalties",
    "paths": "Paths and cross-validation",
    "memory": "Peak memory",
    "fista": "The gradient method against FISTA",
    "passes": "One gradient pass",
    "lbfgs": "L-BFGS",
    "mirror": "Mirror descent",
    "online": "Online learning",
    "stochastic": "Stochastic methods",
    "stochastic_cyanure": "Stochastic methods against cyanure",
    "stochastic_scaling": "The cost of an epoch",
    "prox": "One prox of 1,000,000 entries",
    "third_party": "A third-party copy against the built-in",
    "estimators": "Estimators against `solve`",
    "reading": "Reading files",
    "startup": "Whole processes",
    "sweep": "The sweep",
    "cluster": "Clusters",
}


def cells(row: Row) -> list[str]:
    target = row["target"] + (": **missed**" if row["target"] and row["met"] is False else "")
    if "value" in row:
        return [row["case"], "", "", row.get("note", ""), f"{row['value']:.3g} {row['unit']}", target]
    if not row.get("ratio"):
        return [row["case"], "", "", row.get("failed") or row.get("skipped") or "no peer was accurate", "", target]
    name, seconds = fastest_peer(row)
    by_default = duration(row["default_seconds"]) if "default_seconds" in row else ""
    return [
        row["case"],
        "cut off at " * ("cut_off" in row) + duration(row["seconds"]),
        by_default,
        f"{name}, {'cut off at ' * peers_cut_off(row)}{duration(seconds)}",
        ratio_text(row),
        target,
    ]


def table(rows: list[Row]) -> str:
    header = [
        "case",
        "proxframe",
        "at tol=1e-6",
        "fastest peer" if any("peers" in row for row in rows) else "note",
        "result",
        "target",
    ]
    columns = [column for column in zip(header, *map(cells, rows), strict=True) if any(column[1:])]
    first, *rest = (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    return "\n".join([first, "|---" * len(columns) + "|", *rest])


def sweep_tables(rows: list[Row]) -> list[str]:
    """A line for each family of cases, the worst cases, and then in full those with a target: the first fits."""
    ranked, judged = [row for row in ranking(rows) if not row["target"]], [row for row in rows if row["target"]]
    families: dict[str, list[Row]] = {}
    for row in ranked:
        families.setdefault(row["case"].split()[0].strip(","), []).append(row)
    lines = ["| family | cases | at least 2 x | under 1 x | geometric mean | worst | best |", "|---" * 7 + "|"]
    for family, members in [*sorted(families.items()), ("all", ranked)]:
        if ratios := [row["ratio"] for row in members if row["ratio"]]:
            counts = f"{len(members)} | {sum(ratio >= 2 for ratio in ratios)} | {sum(ratio < 1 for ratio in ratios)}"
            ends = f"{ratio_text(members[0])} | {ratio_text(members[-1])}"
            lines.append(f"| {family} | {counts} | {statistics.geometric_mean(ratios):.2f} x | {ends} |")
    ranks = ["\n".join(lines), "The worst cases:", table(ranked[:WORST])] if ranked else []
    return ranks + (["First fits, with an empty cache:", table(judged)] if judged else [])


def drawn_tables(rows: list[Row]) -> list[str]:
    ranked = [row for row in ranking(rows) if row.get("ratio")]
    ratios = [row["ratio"] for row in ranked]
    summary = (
        f"Of {len(ratios)} cases, {sum(ratio >= 2 for ratio in ratios)} reach 2 x and "
        f"{sum(ratio < 1 for ratio in ratios)} are under 1 x. "
        f"The geometric mean is {statistics.geometric_mean(ratios):.2f} x. The worst cases:"
    )
    return [summary, table(ranked[:WORST])]


def section(suite: str, rows: list[Row]) -> str:
    tables = {"sweep": sweep_tables, "drawn": drawn_tables}.get(suite, lambda rows: [table(rows)])(rows)
    return "\n\n".join([f"## {TITLES[suite]}", f"Suite `{suite}`.", *tables]) + "\n"


def updated(page: str, results: dict[str, list[Row]]) -> str:
    """A suite with no results keeps the section that it has."""
    head, _, tail = page.partition(MARKER)
    sections = {text.partition("\n")[0]: f"## {text}" for text in tail.split("\n## ")[1:]}
    sections |= {TITLES[suite]: section(suite, rows) for suite, rows in results.items()}
    return "\n".join([head + MARKER, *(sections[title] for title in TITLES.values() if title in sections)])


def chart(rows: list[Row]) -> Any:
    from matplotlib.figure import Figure

    rows = sorted((row for row in rows if row.get("ratio")), key=lambda row: row["ratio"])
    figure = Figure(figsize=(7.5, 3.9), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row["case"] for row in rows], [row["ratio"] for row in rows], color="#3572a5")
    axes.bar_label(bars, [f"{row['ratio']:.1f}x {fastest_peer(row)[0]}" for row in rows], padding=3, fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="times as fast as the fastest peer, to a relative error of 1e-6", xlim=(0, 1.3 * rows[-1]["ratio"]))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="from benchmark.py --json; later files replace suites")
    results: dict[str, list[Row]] = {}
    for path in parser.parse_args().results:
        for suite, rows in json.loads(path.read_text()).items():
            if rows:
                # The first fits are slow, and may come from a run of their own.
                earlier = results.get(suite, []) if suite == "sweep" else []
                replaced = {row["target"] for row in ranking(rows)} if earlier else ()
                results[suite] = [row for row in earlier if row["target"] not in replaced] + rows
    page = DOCS / "benchmarks.md"
    page.write_text(updated(page.read_text(), results))
    if "race" in results:
        chart(results["race"]).savefig(DOCS / "figures" / "race.png", dpi=110)


if __name__ == "__main__":
    main()

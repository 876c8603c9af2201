"""The command line, and the run of the chosen suites."""

import argparse
import importlib
import inspect
import json
import multiprocessing
import pkgutil
import re
import sys
import time
import traceback
import warnings
from pathlib import Path

from benchmarks import suites
from benchmarks.harness.cases import Figure, Race, Skip
from benchmarks.harness.notebook import FOLDER, Page, drop_watched
from benchmarks.harness.referee import Referee
from benchmarks.harness.report import Row, describe, judge, ranking, ratio_text, summarise
from benchmarks.harness.timing import Dropped


def main(description: str) -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"from {', '.join(names)}; by default all but sweep and drawn")
    add("--only", default="", type=re.compile, metavar="PATTERN", help="the cases whose name matches this regex")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--seed", type=int, default=0, help="for generated data")
    add("--alone", action="store_true", help="time only proxframe, against the peers' saved times (for tuning)")
    add(
        "--tune",
        action="store_true",
        help="only compile, and find the optima and the peers' settings, which needs no quiet",
    )
    add("--forget", action="store_true", help="find the optima and the peers' settings afresh")
    add("--resume", action="store_true", help="keep the cases that the last run of each suite finished")
    add("--list", action="store_true", help="name the cases, and run nothing")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    options.named, options.suites, options.started = bool(options.suites), options.suites or names, time.time()
    FOLDER.mkdir(parents=True, exist_ok=True)
    while True:
        # In a child, which a peer that hangs or crashes takes down without ending the run.
        child = multiprocessing.get_context("spawn").Process(target=_run, args=(options,))
        child.start()
        child.join()
        if child.exitcode >= 0 or not drop_watched(child.pid, -child.exitcode):
            return abs(child.exitcode)


def _run(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")  # loose settings warn by design; accuracy is judged here
    results = {name: _run_suite(name, options) for name in options.suites}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    judged = [(name, row) for name, rows in results.items() for row in rows if row["met"] is not None]
    missed = [f"{name}: {row['case']}" for name, row in judged if not row["met"]]
    if judged:
        print(f"\n{len(judged) - len(missed)} of {len(judged)} targets met", *missed, sep="\n  missed ")
    sys.exit(bool(missed))


def _run_suite(name: str, options: argparse.Namespace) -> list[Row]:
    suite = importlib.import_module(f"{suites.__name__}.{name}")
    if getattr(suite, "ON_REQUEST", False) and not options.named:
        return []
    seeded = "seed" in inspect.signature(suite.cases).parameters
    cases = list(suite.cases(options.seed) if seeded else suite.cases())
    chosen = [case for case in cases if options.only.search(case.name)]
    if chosen:
        print(f"\n{name}: {inspect.getdoc(suite).splitlines()[0]}", flush=True)
    if options.list:
        print(*(f"  {case.name}" for case in chosen), sep="\n")
        return []
    pages = [Page(f"{name} {case.name}" + f" {options.seed}" * seeded) for case in chosen]
    for page in pages:
        if not options.resume and page.get("run") != options.started:
            if options.forget:
                page.clear()
            page.pop("result", None)
            page["run"] = options.started
            page.save()
    rows = []
    for case, page in zip(chosen, pages, strict=True):
        if "result" not in page:
            if (result := _measure(case, page, options)) is None:
                continue
            page["result"] = result
            page.save()
        rows.append(judge(case, page["result"]))
        print(describe(rows[-1]), flush=True)
    getattr(suite, "finish", lambda: None)()
    if getattr(suite, "RANKED", False) and rows:
        print("\nfrom the worst ratio to the best:")
        for row in ranking(rows):
            print(f"{ratio_text(row):>18}  {row['case']}")
    for row in (summary := summarise(suite, rows, whole=len(chosen) == len(cases))):
        print(describe(row), flush=True)
    return rows + summary


def _measure(case: Race | Figure, page: Page, options: argparse.Namespace) -> Row | None:
    try:
        if options.tune:
            if isinstance(case, Race):
                referee = Referee(case.build(), page)
                referee.tune_peers()
                referee.warm_ours()
                print(f"{case.name}: {page['peers']}", flush=True)
            return None
        if isinstance(case, Race):
            return Referee(case.build(), page).run(options.alone)
        figure = case.measure()
        return {"value": float(figure[0]), "note": figure[1]} if isinstance(figure, tuple) else {"value": float(figure)}
    except Skip as reason:
        return {"skipped": str(reason)}
    except Dropped as reason:
        return {"failed": f"proxframe is {reason}"}
    except Exception as error:  # one broken case must not cost the rest of a long run
        traceback.print_exc(limit=-3)
        return {"failed": f"{error!r:.200}"}

"""`proxframe compare`: rank several choices of parts on one problem."""

from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import print_json, progress
from proxframe.cli.values import TableFile


@click.command("compare", short_help="Rank methods, steps and momenta on one problem.")
@options.data_argument
@options.problem_options()
@options.method_options(multiple=True)
@options.run_options
@click.option("--max-passes", type=float, metavar="N", help="Stop each run after this many passes over the data.")
@click.option("--seeds", type=click.IntRange(1, 1000), default=1, metavar="N", help="Run N seeds, from --seed up.")
@click.option("--optimum", type=float, metavar="F", help="The reference optimum.  [default: from a tight solve]")
@options.start_option
@options.data_options
@options.test_option
@click.option("--table", type=TableFile(), help="Write the ranking: .csv, .tsv or .json.")
@options.plot_option
@options.json_option
@options.quiet_option
def command(
    data: str | None, reading: dict[str, Any], test: str | None, as_json: bool, quiet: bool, **keywords: Any
) -> None:
    """Solve the problem in DATA with every combination of the options that are repeated, and rank the runs.

    Repeat --method, --step, --momentum, --restart or --mirror. All runs share a start, a reference optimum and a
    budget, which is 10 seconds each unless a --max option is given.

    The exit status is 0 if any run came within --tol of the optimum, 1 if none did, and 2 for bad usage or input.
    """
    from proxframe.api.compare import candidates, compare
    from proxframe.cli.loading import load_data, load_held_out, load_start, settle_problem
    from proxframe.engine.parts import ROLES
    from proxframe.io.output import write_table

    table, plot, seed = keywords.pop("table"), keywords.pop("plot"), keywords.pop("seed")
    lists: dict[str, Any] = {name: keywords.pop(name) or None for name in ("method", *ROLES)}
    lists["seed"] = range(seed, seed + keywords.pop("seeds"))
    settle_problem(keywords)
    loss = keywords["loss"]
    candidates(lists, loss, keywords["prox"], keywords["ridge"])  # refuses bad parts before a large file is read
    keywords["x0"] = load_start(keywords["x0"])
    with progress(quiet) as show:
        training = load_data(data, reading, loss, seed)
        held_out = load_held_out(test, reading, training, loss) if test else None
        comparison = compare(training, test=held_out, progress=show, **lists, **keywords)
    try:  # a full disk must not cost the user the result
        if table:
            write_table(table, comparison.columns())
        if plot:
            comparison.plot(plot)
    finally:
        if as_json:
            print_json(comparison.as_dict() | {"data": data})
        else:
            click.echo(comparison.table())
    click.get_current_context().exit(0 if comparison.best.reached and not comparison.interrupted else 1)

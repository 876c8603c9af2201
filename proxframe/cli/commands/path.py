"""`proxframe path`: fit a model for each of many alphas."""

from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.cluster import cluster_options
from proxframe.cli.console import print_json, progress
from proxframe.cli.grid_options import grid_options, settle_grid, shown_option, table_option
from proxframe.cli.values import InputFile, TableFile


@click.command("path", short_help="Fit a model for each of many strengths of the penalty.")
@options.data_argument
@options.problem_options(prox="l1")
@grid_options
@options.method_options()
@options.run_options
@options.data_options
@cluster_options
@click.option("--test", type=InputFile(), help="Score every fit on this held-out file.")
@table_option
@click.option("--coefficients", type=TableFile(), help="Write each non-zero coefficient: .csv, .tsv or .json.")
@options.plot_option
@shown_option
@options.json_option
@options.quiet_option
def command(
    data: str | None, reading: dict[str, Any], test: str | None, show: int, as_json: bool, quiet: bool, **keywords: Any
) -> None:
    """Fit DATA for each alpha of the penalty, from the one that zeroes every coefficient downwards.

    DATA and each SPEC are as for `proxframe solve`; an alpha in --prox is ignored. --tol and --max-iter apply to each
    alpha, and --max-time to them all. Ctrl-C keeps the alphas that are done.

    The exit status is 0 if every fit converged, 1 if not, and 2 for bad usage or input.
    """
    from proxframe.api.path import path
    from proxframe.cli.loading import load_data, load_held_out
    from proxframe.cli.reporting import data_lines
    from proxframe.io.output import write_table

    table, coefficients, plot = (keywords.pop(name) for name in ("table", "coefficients", "plot"))
    settle_grid(keywords)
    with progress(quiet) as report:
        training = load_data(data, reading, keywords["loss"], keywords["seed"])
        held_out = load_held_out(test, reading, training, keywords["loss"]) if test else None
        found = path(training, progress=report, **keywords)
    scores: dict[str, Any] = {}
    try:  # a full disk or a bad test label must not cost the user the result
        if coefficients:
            write_table(coefficients, found.coefficients())
        if plot:
            found.plot(plot)
        scores = found.evaluate(held_out) if held_out else {}
    finally:
        columns = {f"test_{name}": values for name, values in scores.items()}
        if as_json:
            about = {"data": data, "rows": training.X.shape[0], "test": scores or None}
            print_json(found.as_dict(with_x=False) | about, x=(result.x for result in found))
        else:
            click.echo(found.summary(show, data_lines(data, training), columns))
        if table:
            write_table(table, found.table() | columns)
    click.get_current_context().exit(0 if found.converged else 1)

"""The options that choose the alphas of `path` and `cv`."""

from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.values import InputFile, TableFile


def _numbers(ctx: click.Context, param: click.Parameter, value: str | None) -> Any:
    if value is None:
        return None
    if value.startswith("@"):
        from proxframe.io.read import read_array

        return read_array(InputFile().convert(value[1:], param, ctx))
    try:
        return [float(word) for word in value.split(",")]
    except ValueError:
        raise click.BadParameter("give numbers with commas between them, or @FILE") from None


grid_options = options.group(
    click.option("--alphas", metavar="LIST", callback=_numbers, help="The alphas to fit, such as 0.1,0.01, or @FILE."),
    click.option("--n-alphas", type=int, default=100, show_default=True, metavar="N", help="Otherwise, how many."),
    click.option(
        "--alpha-ratio",
        type=float,
        metavar="R",
        help="The smallest alpha over the largest.  [default: 0.001; 0.01 on wide data]",
    ),
)
table_option = click.option("--table", type=TableFile(), help="Write a row for each alpha: .csv, .tsv or .json.")
shown_option = click.option("--show", type=click.IntRange(1), default=12, metavar="N", help="Show N of the alphas.")


def settle_grid(keywords: dict[str, Any]) -> None:
    """Refuse a bad grid, or a prox with no alpha, before a large file is read."""
    from proxframe.api.grid import check_grid, tunable
    from proxframe.cli.loading import settle_parts

    settle_parts(keywords)
    tunable(keywords["prox"])
    check_grid(keywords["alphas"], keywords["n_alphas"], keywords["alpha_ratio"])

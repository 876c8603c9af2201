"""Groups of options that commands share. Each option has the name of its Python keyword."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import click

from proxframe.cli.values import ColumnOrFile, Count, InputFile, OutputFile, PlotFile, Spec, StartFile

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def group(*options: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""
    return lambda command: functools.reduce(lambda built, option: option(built), reversed(options), command)


def gathered(into: str, *options: Decorator) -> Decorator:
    """As `group`, but the command gets them as one dictionary named `into`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        names = [str(option.name) for option in click.command()(group(*options)(lambda: None)).params]

        @functools.wraps(command)
        def gather(**values: Any) -> Any:
            chosen = {name: values.pop(name) for name in names}
            return command(**{into: chosen}, **values)

        return group(*options)(gather)

    return decorate


def _load_plugins(ctx: click.Context, param: click.Parameter, paths: tuple[str, ...]) -> None:
    for path in paths:
        importlib.import_module("proxframe.registry").load_file(InputFile().convert(path, param, ctx))


def _refuse_alpha(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise click.UsageError(f"the strength is part of the penalty's spec: write --prox NAME:{value}", ctx)


def _only(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str:
    if len(values) > 1:
        cure = "; most penalties take bounds, as in l1:0.1,lower=0, and --ridge adds to any" * (param.name == "prox")
        raise click.UsageError(f"--{param.name} is given {len(values)} times, but a problem has one{cure}", ctx)
    return values[0]


# Left to itself, click would take the last of several.
_single_spec = functools.partial(click.option, type=Spec(), multiple=True, callback=_only, show_default=True)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE.py",
    expose_value=False,
    callback=_load_plugins,
    help="Load the plugins that a Python file defines. Repeatable.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on standard output.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no notes.")
top_option = click.option(
    "--top", type=click.IntRange(0), default=20, metavar="N", help="Show the N largest coefficients."
)
plot_option = click.option("--plot", type=PlotFile(), help="Draw a figure: .png, .svg or .pdf.")
save_option = click.option("--save", type=OutputFile(), metavar="MODEL", help="Save the model as JSON.")
test_option = click.option("--test", type=InputFile(), help="Score the fit on this held-out file.")
start_option = click.option("--x0", type=StartFile(), help="Start from a saved model (.json), or a file of numbers.")
data_argument = click.argument("data", required=False, type=InputFile(), metavar="[DATA]")

_column = functools.partial(click.option, type=ColumnOrFile(), metavar="COLUMN")
_COLUMNS = (
    _column("--target", multiple=True, help="The column to predict. Repeat it for several."),
    _column("--sample-weight", "--weight", "weight", help="Row weights: a column, or @FILE."),
    _column("--offset", help="A fixed term in each row's score: a column, or @FILE."),
    click.option("--drop-missing", is_flag=True, help="Drop the rows that have a missing value."),
)
_FEATURES = (
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave columns out. Repeat it, or use commas."),
    click.option("--factor", "factors", multiple=True, metavar="COLUMN", help="Treat columns as categories."),
    click.option("--n-features", type=int, metavar="N", help="The width of LIBSVM data."),
)
_LAYOUT = (
    click.option("--format", metavar="NAME", help="libsvm, table, parquet, npy or npz.  [default: by content]"),
    click.option("--encoding", metavar="NAME", help="The text encoding.  [default: utf-8]"),
    click.option("--separator", metavar="CHAR", help="A character, 'tab' or 'space'.  [default: by content]"),
    click.option("--decimal", metavar="CHAR", help="The decimal mark, '.' or ','.  [default: by content]"),
    click.option("--header/--no-header", default=None, help="Whether a table names its columns."),
    click.option("--skip-rows", type=int, default=0, metavar="N", help="Lines to skip above a table."),
    click.option("--index-base", type=int, metavar="0|1", help="The first LIBSVM index.  [default: by content]"),
)
# `reading`: the keywords of `read_data`. A model that is already fitted knows its features.
data_options = gathered("reading", *_COLUMNS, *_FEATURES, *_LAYOUT)
new_data_options = gathered("reading", *_COLUMNS, *_LAYOUT)


def problem_options(prox: str = "none") -> Decorator:
    """loss, prox, ridge, intercept and standardize; also --plugin."""
    return group(
        _single_spec("--loss", default=["squared"], help="The loss."),
        _single_spec("--prox", default=[prox], help="The penalty, such as l1:0.01."),
        click.option("--ridge", type=float, default=0.0, metavar="R", help="Add R |x|^2 / 2, beside any prox."),
        click.option("--intercept/--no-intercept", default=None, help="[default: one, if the loss allows it]"),
        click.option("--standardize", is_flag=True, help="Penalise the coefficients of unit-variance columns."),
        click.option("--alpha", "--lambda", hidden=True, expose_value=False, callback=_refuse_alpha),
        plugin_option,
    )


def method_options(multiple: bool = False) -> Decorator:
    """method, step, momentum, restart and mirror: each None or a spec, or with `multiple` a tuple of specs."""
    roles = {
        "step": "The step rule.",
        "momentum": "The momentum.",
        "restart": "When to reset the momentum.",
        "mirror": "The geometry.",
    }
    automatic: dict[str, Any] = {} if multiple else {"default": "auto", "show_default": True}
    return group(
        click.option("--method", multiple=multiple, type=Spec(), help="The solver loop.", **automatic),
        *(click.option(f"--{role}", multiple=multiple, type=Spec(), help=text) for role, text in roles.items()),
    )


run_options = group(
    click.option("--tol", type=float, default=1e-6, show_default=True, help="The relative accuracy to certify."),
    click.option("--max-iter", type=Count(), metavar="N", help="Stop after this many iterations."),
    click.option("--max-time", type=float, metavar="SECONDS", help="Stop after this long."),
    click.option("--seed", type=int, default=0, show_default=True, help="For sampling and for generated data."),
    click.option("--threads", type=int, metavar="N", help="[default: by the size of the problem]"),
)

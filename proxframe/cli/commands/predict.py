"""`proxframe predict`: apply a saved model."""

import sys
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import print_json, remark
from proxframe.cli.values import InputFile, TableFile


@click.command("predict", short_help="Apply a saved model to new data.")
@click.argument("model_file", metavar="MODEL", type=InputFile())
@click.argument("data", type=InputFile())
@click.option("--proba", "--probabilities", is_flag=True, help="Give the probability of each class.")
@click.option("--scores", is_flag=True, help="Give the scores X x + b + offset, before the link.")
@click.option("-o", "--output", type=TableFile(), help="Write a table with a header: .csv, .tsv or .json.")
@options.new_data_options
@options.plugin_option
@options.json_option
@options.quiet_option
def command(
    model_file: str,
    data: str,
    reading: dict[str, Any],
    proba: bool,
    scores: bool,
    output: str | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Print a label, or a mean, for each row of DATA. Columns are matched to those of MODEL by name.

    If DATA has the target too, the score of the model on it goes to standard error.
    """
    from proxframe.cli.loading import load_new
    from proxframe.cli.reporting import scores_in_words
    from proxframe.io.output import write_columns, write_table
    from proxframe.results.model_file import load_model

    if proba and scores:
        raise click.UsageError("give --proba or --scores, not both")
    model = load_model(model_file)
    new = load_new(data, reading, model)
    kind = "probability" if proba else "score" if scores else "prediction"
    values = (model.predict_proba if proba else model.scores if scores else model.predict)(new)
    columns = _columns(model, values, kind)
    rows = None if new.kept is None else new.kept.nonzero()[0] + 1
    if rows is not None:
        columns = {"row": rows.tolist(), **columns}
    quality = _quality(model, new) if as_json or not quiet else None
    if output:
        write_table(output, columns)
    if as_json:
        key = {"probability": "probabilities", "score": "scores", "prediction": "predictions"}[kind]
        print_json({key: values, "classes": model.classes, "rows": rows, "test": quality})
    elif not output:
        write_columns(sys.stdout, columns, header=len(columns) > 1, tabs=False, shown=True)
    if quality:
        remark(f"on {len(values):,} rows: {scores_in_words(quality)}")


def _columns(model: Any, values: Any, kind: str) -> dict[str, list[Any]]:
    from proxframe.text import label

    if values.ndim == 2:
        names = model.output_names if model.classes is None else map(label, model.classes.tolist())
        return {f"{kind}_{name}": column for name, column in zip(names, values.T.tolist(), strict=True)}
    if kind == "prediction" and model.classes is not None:
        spelled = {one: _spelled(one) for one in model.classes.tolist()}
        return {kind: [spelled[one] for one in values.tolist()]}
    return {kind: values.tolist()}


def _spelled(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _quality(model: Any, data: Any) -> dict[str, float] | None:
    """None if the file has no targets, or only stand-ins for them."""
    from proxframe.errors import InputError

    if data.y is None:
        return None
    try:
        return model.evaluate(data)
    except InputError as error:
        remark(f"note: not scored, because {error}")
        return None

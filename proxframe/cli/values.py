"""The types of options' values. Those that name files see to it that no output overwrites another file in use."""

import contextlib
import glob
import os
import re
from typing import Any

import click


class OutputFile(click.ParamType):
    """A path that is checked before any work starts: it can be written, and no other option names it."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from proxframe.io.output import check_writable

        if value == "-" and param and param.name != "output":
            self.fail("standard output holds the report, so name a file", param, ctx)
        check_writable(value)
        _claim(value, True, param, ctx)
        return value


class TableFile(OutputFile):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from proxframe.io.output import check_table_name

        check_table_name(value)
        return super().convert(value, param, ctx)


class PlotFile(OutputFile):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from proxframe.plots import check_plottable

        check_plottable(value)
        return super().convert(value, param, ctx)


class InputFile(click.ParamType):
    """A path, or a pattern of partitions, that no output may overwrite."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        for path in [value] if os.path.exists(value) else [value, *glob.glob(value, recursive=True)]:
            _claim(path, False, param, ctx)
        return value


class ColumnOrFile(InputFile):
    """A column, or @FILE. The @ may be left off a .npy, .txt or .csv file that exists."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value.startswith("@") or (value.lower().endswith((".npy", ".txt", ".csv")) and os.path.isfile(value)):
            return "@" + super().convert(value.removeprefix("@"), param, ctx)
        return value


class Spec(InputFile):
    """A plugin's spec, which may read arrays from @FILE."""

    name = "spec"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        for path in re.findall(r"[:=]\s*@([^,]*)", value):
            super().convert(path.strip(), param, ctx)
        return value


class StartFile(InputFile):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.removeprefix("@"), param, ctx)


class Count(click.ParamType):
    """A whole number, also as 1e6."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with contextlib.suppress(ValueError):
            if float(value).is_integer():
                return int(float(value))
        self.fail(f"{value!r} is not a whole number", param, ctx)


def _claim(path: str, writes: bool, param: click.Parameter | None, ctx: click.Context | None) -> None:
    if path == "-":
        path = "/dev/stdout" if writes else "/dev/stdin"  # either may be redirected to a file
    if ctx is None or param is None or (os.path.exists(path) and not os.path.isfile(path)):
        return
    other, other_writes = ctx.meta.setdefault("proxframe.files", {}).setdefault(os.path.realpath(path), (param, writes))
    updates_model = {other.name, param.name} == {"x0", "save"} and path.lower().endswith(".json")
    if other is not param and (writes or other_writes) and not updates_model:
        names = " and ".join(str(one.get_error_hint(ctx)) for one in (other, param))
        raise click.UsageError(f"{names} both name {path}, so one would overwrite the other", ctx)

"""Figures, one kind a module. matplotlib is imported only to draw, and pyplot never, so no display is needed."""

import contextlib
import importlib.util
import os
import warnings
from collections.abc import Iterator
from typing import Any

from proxframe.errors import InputError
from proxframe.text import printable, shorten

FORMATS = ("png", "svg", "pdf")
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
    "legend.fontsize": "small",
    "text.usetex": False,
}


def check_plottable(path: Any) -> str:
    """The format that the name asks for. Call it before a long fit."""
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot plot to {path}: the name must end in .{', .'.join(FORMATS)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("plots need matplotlib: pip install 'proxframe[plot]'")
    return suffix


def literal(text: Any, width: int = 40) -> str:
    """A user's text as a label: shortened, and never read as mathematics or hidden from a legend."""
    shown = shorten(printable(text), width).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


@contextlib.contextmanager
def figure(path: Any, panels: int = 1, title: str = "", height: float = 4.2) -> Iterator[list[Any]]:
    """Yield the axes of a row of panels, and write the figure to `path` when the block ends."""
    kind = check_plottable(path)
    import matplotlib
    from matplotlib.figure import Figure

    from proxframe.io.output import replacing

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        page = Figure(figsize=(max(4.8 * panels, 6.4), height), dpi=130, layout="constrained")
        if title:
            page.suptitle(literal(title, 55 * panels + 20))
        yield list(page.subplots(1, panels, squeeze=False)[0])
        with replacing(path) as stream:
            page.savefig(stream, format=kind)

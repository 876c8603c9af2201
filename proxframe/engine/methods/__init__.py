"""The engine's loops, one a file. They register through the `proxframe` entry point, as plugins do."""

from proxframe.contracts import Plugin, hookimpl, plugins_in


@hookimpl
def proxframe_plugins() -> list[type[Plugin]]:
    return plugins_in(__name__)

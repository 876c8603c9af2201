"""The hooks that a module in the entry-point group `proxframe` may implement."""

from collections.abc import Iterable
from typing import Any

import pluggy

from proxframe.contracts import Plugin

hookspec = pluggy.HookspecMarker("proxframe")


class Hooks:
    @hookspec
    def proxframe_plugins(self) -> Iterable[type[Plugin]]:
        """The plugin classes that the module provides."""
        raise NotImplementedError

    @hookspec
    def proxframe_defaults(self) -> dict[str, str]:
        """The spec that fills each role when the user names none, such as {"step": "backtracking"}."""
        raise NotImplementedError


class Manager(pluggy.PluginManager):
    """Knows a hook by its name, so that `@hookimpl` is optional."""

    def __init__(self) -> None:
        super().__init__("proxframe")
        self.add_hookspecs(Hooks)

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        return (super().parse_hookimpl_opts(plugin, name) or {}) if name in vars(Hooks) and name[0] != "_" else None

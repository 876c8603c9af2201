"""The installed plugins, by kind and name."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import NamedTuple

from proxframe.contracts import Plugin
from proxframe.errors import PluginError, SpecError, suggest, warn
from proxframe.registry.hooks import Manager


class Entry(NamedTuple):
    plugin: type[Plugin]
    origin: str  # the package or file that provides it


class Catalogue:
    def __init__(self) -> None:
        self._manager = Manager()
        self._entries: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        self.defaults: dict[str, str] = {}
        self.failures: list[str] = []

    def add(self, plugin: type[Plugin], origin: str) -> None:
        if not (isinstance(plugin, type) and issubclass(plugin, Plugin) and plugin.name):
            raise PluginError(f"{plugin!r} is not a plugin class with a name")
        if re.search(r"[\s:/,=]", plugin.name):
            raise PluginError(f"the name {plugin.name!r} cannot be written in a spec; use letters, digits and hyphens")
        claims = self._entries[plugin.kind].setdefault(plugin.name.lower(), [])
        if all(entry.plugin is not plugin for entry in claims):
            claims.append(Entry(plugin, origin))

    def add_module(self, load: Callable[[], object], origin: str) -> None:
        """Call the hooks of the module that `load` returns. A failure is reported and stops nothing else."""
        try:
            module = load()
            if self._manager.is_registered(module):
                return
            others = self._manager.get_plugins()
            self._manager.register(module)
            if not self._manager.get_hookcallers(module):
                raise PluginError("its entry point names a module with no proxframe_plugins() function")
            for plugins in self._manager.subset_hook_caller("proxframe_plugins", others)():
                for plugin in plugins:
                    self.add(plugin, origin)
            for defaults in self._manager.subset_hook_caller("proxframe_defaults", others)():
                self.defaults = defaults | self.defaults
        except (Exception, SystemExit) as error:
            self.failures.append(f"the plugins of {origin} failed to load: {type(error).__name__}: {error}")
            warn(self.failures[-1])

    def kinds(self) -> list[str]:
        return [kind for kind, names in self._entries.items() if names]

    def entries(self, kind: str) -> list[Entry]:
        return [entry for _, claims in sorted(self._entries[kind].items()) for entry in claims]

    def kinds_of(self, name: str) -> list[str]:
        return [kind for kind in self.kinds() if name in self._entries[kind]]

    def resolve(self, head: str, kind: str | None = None) -> Entry:
        """The plugin that `name` or `kind/name` means, in any case."""
        prefix, _, name = head.strip().lower().rpartition("/")
        if prefix and prefix not in self.kinds():
            raise SpecError(f"unknown kind of plugin {prefix!r}. {suggest(prefix, self.kinds())}")
        return self.find(prefix or kind or self._kind_of(name), name)

    def find(self, kind: str, name: str) -> Entry:
        claims = self._entries[kind].get(name.lower())
        if not claims:
            elsewhere = self.kinds_of(name)
            hint = f"{name!r} is a {elsewhere[0]}. " if elsewhere else ""
            raise self._unknown(kind, name, hint, self.entries(kind))
        if len(claims) > 1:
            origins = " and ".join(entry.origin for entry in claims)
            raise PluginError(f"{kind} {name!r} is provided by both {origins}; rename or uninstall one")
        return claims[0]

    def _kind_of(self, name: str) -> str:
        """The kind of a name that is given without one."""
        kinds = self.kinds_of(name)
        if not kinds:
            raise self._unknown("plugin", name, "", [entry for kind in self.kinds() for entry in self.entries(kind)])
        if len(kinds) > 1:
            raise SpecError(f"{name!r} is ambiguous: write {' or '.join(f'{kind}/{name}' for kind in kinds)}")
        return kinds[0]

    def _unknown(self, kind: str, name: str, hint: str, known: list[Entry]) -> SpecError:
        return SpecError(" ".join([f"unknown {kind} {name!r}. {hint}{_advice(name, known)}", *self.failures]))


def _advice(word: str, known: list[Entry]) -> str:
    """People write "=" for ":", and the name of a model for that of its part, which the part's docstring has."""
    texts = {entry.plugin.name.lower(): (entry.plugin.__doc__ or "").lower() for entry in known}
    name, equals, value = word.partition("=")
    if equals and name.strip() in texts:
        return f"Did you mean {name.strip() + ':' + value.strip()!r}?"
    described = [name for name, text in texts.items() if word not in name and word in re.findall(r"[\w-]{3,}", text)]
    return f"Did you mean {described[0]!r}?" if len(described) == 1 else suggest(word, texts)


@functools.cache
def catalogue() -> Catalogue:
    """Every plugin in the entry-point group `proxframe`. The built-ins and the engine's methods arrive this way too."""
    found = Catalogue()
    points = [(point.dist.name if point.dist else point.module, point) for point in entry_points(group="proxframe")]
    # Ours come first, so that installing a package cannot change what the defaults mean.
    for origin, point in sorted(points, key=lambda pair: (pair[0] != "proxframe", pair[0])):
        found.add_module(point.load, origin)
    return found

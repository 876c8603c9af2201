"""Plugins from a Python file that is not installed, as `--plugin FILE.py` names it."""

import hashlib
import importlib.util
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from proxframe.contracts import Plugin, plugins_in
from proxframe.errors import PluginError
from proxframe.registry.catalogue import catalogue


class _SourceOnly(SourceFileLoader):
    """Python trusts its saved bytecode by size and second, and so misses a quick edit of one digit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def load_file(path: str | os.PathLike[str]) -> list[type[Plugin]]:
    """Register what the file's `proxframe_plugins()` returns, or else every named plugin class that it defines.

    The file may import modules that lie beside it. It is run once in a process.
    """
    source = Path(path).resolve()
    if not source.is_file():
        raise PluginError(f"there is no plugin file {path}")
    try:
        module = _import(source)
        plugins = list(module.proxframe_plugins()) if hasattr(module, "proxframe_plugins") else None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(source)]
        place = f" at line {lines[-1]}" if lines else ""
        raise PluginError(f"{path} failed to load{place}: {type(error).__name__}: {error}") from error
    plugins = plugins_in(module.__name__) if plugins is None else plugins
    if not plugins:
        raise PluginError(f'{path} defines no plugin: it needs a class such as a Loss, with name = "..."')
    for plugin in plugins:
        catalogue().add(plugin, str(path))
    return plugins


def _import(source: Path) -> ModuleType:
    # Named after its whole path, so that a file called json.py displaces nothing.
    name = "proxframe_file_" + hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
    if name in sys.modules:
        return sys.modules[name]
    loader = _SourceOnly(name, str(source))
    spec = importlib.util.spec_from_file_location(name, source, loader=loader)
    assert spec is not None
    if str(source.parent) not in sys.path:
        sys.path.append(str(source.parent))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module

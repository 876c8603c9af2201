"""Pickling plugins for another process."""

import io
import sys
from importlib.machinery import ModuleSpec
from typing import Any

import cloudpickle

from proxframe.contracts import Plugin
from proxframe.errors import PluginError


def pickle_plugins(job: Any) -> bytes:
    """Plugins from a script, a notebook or a loose file travel by value, since no import would find them."""
    loose = []

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            module = sys.modules.get(obj.__module__) if isinstance(obj, type) and issubclass(obj, Plugin) else None
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                found = _find(module.__name__)
                if found is None or found.origin != getattr(module, "__file__", "no file"):
                    cloudpickle.register_pickle_by_value(module)
                    loose.append(module)
            return super().reducer_override(obj)

    try:
        Pickler(stream := io.BytesIO()).dump(job)
    except Exception as error:
        raise PluginError(f"a plugin must be picklable, to run in another process: {error}") from error
    finally:
        for module in loose:
            cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def _find(name: str) -> ModuleSpec | None:
    """What importing `name` afresh would load."""
    places: Any = None
    if package := name.rpartition(".")[0]:
        parent = _find(package) if package in sys.modules else None
        if not (places := parent and parent.submodule_search_locations):
            return None
    return next(filter(None, (finder.find_spec(name, places) for finder in sys.meta_path)), None)

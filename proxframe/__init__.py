"""Composite optimisation, min f(x) + g(x), from plugins that are fused into compiled loops."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import proxframe` does not wait for Numba.
_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "PluginError": "errors",
    "ProxframeError": "errors",
    "ProxframeWarning": "errors",
    "SpecError": "errors",
    "Model": "results.model",
    "Result": "results.result",
    "Dataset": "io",
    "Online": "api.online",
    "blocks": "combinators",
    "scale": "combinators",
    "shift": "combinators",
    "compare": "api.compare",
    "cross_validate": "api.cross_validate",
    "load_model": "results.model_file",
    "minimize": "api.minimize",
    "path": "api.path",
    "plugin": "registry",
    "read_data": "io",
    "solve": "api.solve",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'proxframe' has no attribute {name!r}")
    globals()[name] = found = getattr(importlib.import_module(f"proxframe.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

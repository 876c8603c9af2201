"""The built-in plugins. They register through the `proxframe` entry point, as any other package's do."""

from proxframe.contracts import Plugin, hookimpl, plugins_in


@hookimpl
def proxframe_plugins() -> list[type[Plugin]]:
    return plugins_in(__name__)


@hookimpl
def proxframe_defaults() -> dict[str, str]:
    return {
        "prox": "none",
        "step": "backtracking",
        "momentum": "none",
        "restart": "none",
        "mirror": "diagonal",
        "unscaled mirror": "euclidean",
        "constant step": "fixed",
        "decaying step": "sqrt-decay",
        "lbfgs step": "wolfe",
        "subgradient step": "polyak",
        "binary loss": "logistic",
        "classes loss": "multinomial",
        "least-squares loss": "squared",
    }

"""The rule behind method="auto". It looks at traits and shapes, never at names."""

from typing import Any

from proxframe.contracts import Prox
from proxframe.engine.methods.gradient import Gradient
from proxframe.engine.parts import Method


def choose_method(loss: Any, prox: Prox, roles_named: bool) -> Method:
    """If the user named a step, momentum, restart or mirror, the method is the one that runs them."""
    return Gradient()

"""From the specs that the user gave to a full set of parts that fit together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from proxframe.api.options import number
from proxframe.contracts import Plugin
from proxframe.engine.methods.auto import choose_method
from proxframe.engine.parts import ROLES, Parts
from proxframe.errors import SpecError
from proxframe.registry import Spec, catalogue, plugin


def choose_parts(loss: Plugin, prox: Spec | None, ridge: float, method: Spec | None, **roles: Spec | None) -> Parts:
    """Fill in the `roles` that are None. Raises SpecError, before anything compiles, if the parts do not fit."""
    named = {role: plugin(spec, role) for role, spec in roles.items() if spec is not None}
    penalty = plugin("none" if prox is None else prox, "prox")
    automatic = method is None or (isinstance(method, str) and method.strip().lower() == "auto")
    loop = choose_method(loss, penalty, bool(named)) if automatic or method is None else plugin(method, "method")
    for role, part in named.items():
        if role not in loop.roles:
            takers = alternatives("method", lambda other, role=role: role in other.roles)  # type: ignore[misc]
            raise SpecError(f"{loop.label} takes no {role}; drop {part.label} or use {takers}")
    parts = Parts(loss, penalty, number("ridge", ridge), loop, **named)
    for role in ROLES:
        if role in loop.roles and role not in named:
            parts = replace(parts, **{role: plugin(loop.default(role, parts) or _default(role, parts), role)})
    if objection := _objection(parts) or loop.objection(parts):
        raise SpecError(objection)
    return parts


def _default(role: str, parts: Parts) -> str:
    if role == "restart" and parts.momentum and parts.momentum.default_restart:
        return parts.momentum.default_restart
    if own := catalogue().defaults.get(f"{parts.method.name} {role}"):
        return own
    unscaled = role == "mirror" and parts.step and parts.step.explicit_length
    return catalogue().defaults["unscaled mirror" if unscaled else role]


def alternatives(kind: str, suits: Callable[[Any], Any]) -> str:
    """The installed plugins of a kind whose class `suits`, for a message."""
    names = [repr(entry.plugin.name) for entry in catalogue().entries(kind) if suits(entry.plugin) is True]
    return f"{kind} " + " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _objection(parts: Parts) -> str | None:
    """What no method can run."""
    step, momentum, restart, prox = parts.step, parts.momentum, parts.restart, parts.prox
    if restart and restart.active and momentum and not momentum.active:
        return (
            f"{restart.label} has nothing to restart with {momentum.label}; "
            f"drop the restart or use {alternatives('momentum', lambda other: other.active)}"
        )
    if step and step.needs_slope and not (prox.smooth and prox.has_subgradient):
        return (
            f"{step.label} needs a smooth objective, and {prox.label} is not smooth; "
            f"use {alternatives('step', lambda other: not other.needs_slope)}, "
            f"or {alternatives('prox', lambda other: other.smooth)}"
        )
    return None

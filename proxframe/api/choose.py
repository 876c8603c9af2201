"""From the specs that the user gave to a full set of parts that fit together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from proxframe.api.options import number
from proxframe.contracts import BregmanProx, Mirror, Plugin, Prox, QuadraticMirror
from proxframe.data import Sample
from proxframe.engine.defaults import with_defaults
from proxframe.engine.methods.auto import choose_method, refine_method
from proxframe.engine.parts import Method, Parts
from proxframe.errors import ProxframeError, SpecError
from proxframe.registry import Spec, as_prox, catalogue, plugin


def choose_parts(loss: Plugin, prox: Spec | None, ridge: float, method: Spec | None, **roles: Spec | None) -> Parts:
    """Fill in the `roles` that are None. Raises SpecError, before anything compiles, if the parts do not fit."""
    named = {role: plugin(spec, role) for role, spec in roles.items() if spec is not None}
    penalty = as_prox(prox)
    chosen = named_method(method)
    loop, automatic = chosen or choose_method(loss, penalty, bool(named)), not (chosen or named)
    for role, part in list(named.items()):
        if role not in loop.roles and not getattr(part, "active", True):
            del named[role]  # asking for none of what the method does not have
        elif role not in loop.roles:
            takers = alternatives("method", lambda other, role=role: role in other.roles)  # type: ignore[misc]
            raise SpecError(f"{loop.label} takes no {role}; drop {part.label} or use {takers}")
    parts = with_defaults(Parts(loss, penalty, number("ridge", ridge), loop, automatic=automatic, **named))
    if objection := loop.objection(parts) or _objection(parts):
        raise SpecError(objection)
    if parts.mirror and not isinstance(parts.mirror, QuadraticMirror):
        bregman = bregman_for(parts.mirror, penalty)
        parts = replace(parts, bregman=bregman, prox=bregman.restricted(penalty))
    return parts


def named_method(spec: Spec | None) -> Method | None:
    """None if the choice is left to the engine."""
    automatic = isinstance(spec, str) and spec.strip().lower() == "auto"
    return None if spec is None or automatic else plugin(spec, "method")


def refined(parts: Parts, sample: Sample, fits: int = 1) -> Parts:
    """The parts again, if the engine chose the method and the shape of the data calls for another."""
    better = refine_method(parts, sample, fits) if parts.automatic else None
    return replace(choose_parts(parts.loss, parts.prox, parts.ridge, better), automatic=True) if better else parts


def bregman_for(mirror: Mirror, prox: Prox) -> BregmanProx:
    """The installed prox of this g in this geometry. One that is named for the pair beats a general one."""
    installed: list[Any] = [entry.plugin for entry in catalogue().entries("bregman")]
    if names := [found.name for found in installed if found.suits(mirror, prox)]:
        own = f"{mirror.name}+{prox.name}"
        return plugin(own if own in names else names[0], "bregman")
    partners = alternatives("prox", lambda other: any(_pairs(found, mirror, other) for found in installed))
    raise SpecError(
        f"{mirror.label} has no Bregman prox for prox {prox.spec!r}, and a Euclidean one would converge to a wrong "
        f"point; use {partners}, or {alternatives('mirror', lambda other: issubclass(other, QuadraticMirror))}"
    )


def _pairs(bregman: type[BregmanProx], mirror: Mirror, prox: type[Prox]) -> bool:
    try:
        return bregman.suits(mirror, plugin(prox))
    except ProxframeError:  # it cannot be built without parameters
        return bregman.name == f"{mirror.name}+{prox.name}"


def alternatives(kind: str, suits: Callable[[Any], Any]) -> str:
    """The installed plugins of a kind whose class `suits`, for a message."""
    names = [repr(entry.plugin.name) for entry in catalogue().entries(kind) if suits(entry.plugin) is True]
    return f"{kind} " + " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _objection(parts: Parts) -> str | None:
    """What no method can run."""
    step, momentum, restart, prox = parts.step, parts.momentum, parts.restart, parts.prox
    if (needed := getattr(parts.loss, "needed_prox", None)) and parts.unpenalised:
        return f"{parts.loss.label} has no minimum without a constraint or a penalty; use prox {needed!r}"
    if restart and restart.active and momentum and not momentum.active:
        return (
            f"{restart.label} has nothing to restart with {momentum.label}; "
            f"drop the restart or use {alternatives('momentum', lambda other: other.active)}"
        )
    if parts.mirror and not isinstance(parts.mirror, QuadraticMirror):
        if momentum and not momentum.three_sequence:
            return (
                f"{momentum.label} would leave the domain of {parts.mirror.label}; "
                f"use {alternatives('momentum', lambda other: other.three_sequence)}"
            )
        if step and step.needs_slope:
            return (
                f"{step.label} searches a straight line, and {parts.mirror.label} steps along a curve; "
                f"use {alternatives('step', lambda other: not other.needs_slope)}"
            )
    if step and step.needs_slope and not prox.has_gradient:
        return (
            f"{step.label} needs a smooth objective, and {prox.label} is not smooth; "
            f"use {alternatives('step', lambda other: not other.needs_slope)}, "
            f"or {alternatives('prox', lambda other: other.smooth)}"
        )
    return None

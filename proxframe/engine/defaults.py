"""The step, momentum, restart and mirror that a method takes where none is named."""

from dataclasses import replace

from proxframe.engine.parts import ROLES, Parts
from proxframe.registry import catalogue, plugin


def with_defaults(parts: Parts) -> Parts:
    """Fill in each open role that the method has, given the roles before it."""
    for role in ROLES:
        if role in parts.method.roles and getattr(parts, role) is None:
            parts = replace(parts, **{role: plugin(parts.method.default(role, parts) or _default(role, parts), role)})
    return parts


def _default(role: str, parts: Parts) -> str:
    if role == "restart" and parts.momentum and parts.momentum.default_restart:
        return parts.momentum.default_restart
    if own := catalogue().defaults.get(f"{parts.method.name} {role}"):
        return own
    in_data_units = (parts.step and parts.step.explicit_length) or (parts.momentum and parts.momentum.in_data_units)
    unscaled = role == "mirror" and in_data_units
    return catalogue().defaults["unscaled mirror" if unscaled else role]

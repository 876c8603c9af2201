"""Everything that a plugin imports: the base classes, the parameter types and the scalar helpers."""

import pluggy

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts.block_prox import BlockProx
from proxframe.contracts.function import Function
from proxframe.contracts.joint_loss import JointLoss
from proxframe.contracts.loss import Labels, Loss
from proxframe.contracts.mirror import BregmanProx, Mirror, QuadraticMirror
from proxframe.contracts.mixing import Mixing
from proxframe.contracts.momentum import Momentum
from proxframe.contracts.parameters import (
    Array,
    Count,
    Fraction,
    IntegerArray,
    NonNegative,
    PerFeature,
    Positive,
    Range,
    Share,
    derived,
)
from proxframe.contracts.plugin import Plugin, plugins_in
from proxframe.contracts.prox import Prox, SeparableProx
from proxframe.contracts.restart import Restart, Trend
from proxframe.contracts.row_loss import RowLoss
from proxframe.contracts.step import ACCEPT, GIVE_UP, Search, Step
from proxframe.errors import SpecError
from proxframe.fusion import kernel

hookimpl = pluggy.HookimplMarker("proxframe")

__all__ = [
    "ACCEPT",
    "GIVE_UP",
    "Array",
    "BlockProx",
    "BregmanProx",
    "Count",
    "Fraction",
    "Function",
    "Indices",
    "IntegerArray",
    "JointLoss",
    "Labels",
    "Loss",
    "Mirror",
    "Mixing",
    "Momentum",
    "NonNegative",
    "PerFeature",
    "Plugin",
    "Positive",
    "Prox",
    "QuadraticMirror",
    "Range",
    "Restart",
    "RowLoss",
    "Search",
    "SeparableProx",
    "Share",
    "SpecError",
    "Step",
    "Table",
    "Trend",
    "Vector",
    "derived",
    "hookimpl",
    "kernel",
    "plugins_in",
]

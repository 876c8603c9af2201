"""From the data and the chosen parts to a Problem, with its threads running."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from proxframe.api.choose import choose_parts, refined
from proxframe.api.options import truth, wants_intercept, whole
from proxframe.api.runaways import warn_of_lopsided_levels
from proxframe.cluster import is_partitioned
from proxframe.data import check_sample
from proxframe.data.empty_columns import without_empty_columns
from proxframe.engine.linear.model import team_for
from proxframe.engine.parts import Parts
from proxframe.engine.prepare import prepare
from proxframe.engine.problem import Problem
from proxframe.errors import InputError
from proxframe.io.inputs import unwrap
from proxframe.io.schema import UNNAMED, Schema
from proxframe.registry import Spec, plugin


class Inputs(NamedTuple):
    """The keywords that describe the data, as the user gave them."""

    X: Any
    y: Any = None
    intercept: bool | None = None
    sample_weight: Any = None
    offset: Any = None
    standardize: bool = False
    threads: int | None = None
    fits: int = 1  # of this data, one after another


class Posed(NamedTuple):
    problem: Problem
    parts: Parts
    schema: Schema


@contextlib.contextmanager
def posed(inputs: Inputs, loss: Spec, prox: Spec, ridge: float, method: Spec, **roles: Spec | None) -> Iterator[Posed]:
    """Parts that do not fit are refused before the data is touched."""
    parts = choose_parts(plugin(loss, "loss"), prox, ridge, method, **roles)
    intercept, standardize = wants_intercept(inputs.intercept, parts.loss), truth("standardize", inputs.standardize)
    threads = None if inputs.threads is None else whole("threads", inputs.threads, least=1)
    baselines = parts.unpenalised and (intercept or parts.loss.absorbs_intercept)
    if is_partitioned(inputs.X):
        from proxframe.api.partitioned import pose_on_workers, refuse_local_parts
        from proxframe.cluster.partitions import distributed_for_fit

        refuse_local_parts(parts)
        with distributed_for_fit(inputs.X, inputs.y, inputs.sample_weight, inputs.offset, baselines) as data:
            parts, schema = _suited(parts, data.schema, data.X.has_offset)
            yield Posed(*pose_on_workers(data, parts, intercept, standardize, threads), schema)
        return
    data = unwrap(inputs.X, inputs.y, inputs.sample_weight, inputs.offset, baselines)
    sample = check_sample(data.X, data.target_for(parts.loss), parts.loss, data.sample_weight, data.offset)
    if parts.unpenalised and parts.loss.target == "survival" and not sample.labels.targets[1] @ sample.labels.weights:
        raise InputError("y has no event, so every x fits it alike; its second column is 1 for an event")
    parts, schema = _suited(parts, data.schema, sample.offset is not None)
    warn_of_lopsided_levels(sample, parts, schema)
    width = sample.matrix.n_columns
    sample, used = (sample, None) if parts.bregman else without_empty_columns(sample, parts.prox)
    parts, team = refined(parts, sample, inputs.fits), team_for(sample, threads)
    with team.working():
        problem = prepare(sample, parts, intercept, standardize, team)
        if used is not None:
            problem = replace(problem, coordinates=replace(problem.coordinates, used=used, width=width))
        yield Posed(problem, parts, schema)


def _suited(parts: Parts, schema: Schema, has_offset: bool) -> tuple[Parts, Schema]:
    """The prox hears which features are the levels of one factor, and the model remembers that it had an offset."""
    if (column_of := schema.column_of) is not None:
        parts = replace(parts, prox=parts.prox.on_factors(column_of, len(schema.columns or ())))
    return parts, replace(schema, offset=UNNAMED) if has_offset and not schema.offset else schema

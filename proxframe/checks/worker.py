"""The process that runs the suite. It reads a pickled job and writes one line of JSON for each event."""

import faulthandler
import json
import os
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from proxframe.checks.losses import FunctionSuite, LossSuite
from proxframe.checks.mirrors import BregmanSuite, MirrorSuite
from proxframe.checks.proxes import ProxSuite
from proxframe.checks.rules import MethodSuite, MomentumSuite, RestartSuite, StepSuite
from proxframe.checks.runner import Finding
from proxframe.checks.suite import CONVERGES, Broken, Skip, Suite
from proxframe.contracts import Plugin
from proxframe.contracts.parameters import parameters_of
from proxframe.errors import PluginError, ProxframeError, SpecError
from proxframe.registry import catalogue

_SUITES: dict[str, type[Suite]] = {
    "loss": LossSuite,
    "function": FunctionSuite,
    "prox": ProxSuite,
    "step": StepSuite,
    "momentum": MomentumSuite,
    "restart": RestartSuite,
    "mirror": MirrorSuite,
    "bregman": BregmanSuite,
    "method": MethodSuite,
}


def main() -> None:
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a plugin prints must not reach the channel
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    plugins, known, quick, time_limit = pickle.load(sys.stdin.buffer)
    for cls, origin in known:
        catalogue().add(cls, origin)

    def send(message: Any) -> None:
        print(json.dumps(message), file=channel, flush=True)
        faulthandler.dump_traceback_later(time_limit, exit=True)

    for plugin in plugins:
        _check(plugin, quick, send)
        send(None)
    send("finished")


def _check(plugin: Plugin, quick: bool, send: Callable[[Any], None]) -> None:
    suite, other = _SUITES.get(plugin.kind, Suite), _varied(plugin)
    for check in suite.checks():
        if quick and check.title == CONVERGES:
            send(Finding(check.title, "skipped", "this is a quick check"))
            continue
        send({"running": check.title})
        for subject in [plugin, other] if check.varies and other is not plugin else [plugin]:
            context = "" if subject is plugin else f"as {subject.spec}: "
            try:
                check.run(suite(subject))
                finding = Finding(check.title, "ok")
            except Skip as reason:
                finding = Finding(check.title, "skipped", str(reason))
                break
            except Exception as error:
                finding = Finding(check.title, "failed", context + _explain(error))
                if isinstance(error, PluginError):  # every later check would repeat it
                    return send(finding)
                break
        send(finding)


def _explain(error: Exception) -> str:
    if isinstance(error, IndexError):
        return f"a kernel reached outside an array: {error}"
    return str(error) if isinstance(error, Broken | ProxframeError) else f"{type(error).__name__}: {error}"


def _varied(plugin: Plugin) -> Plugin:
    """The plugin with its default numbers moved a little, since a default of 1 hides a forgotten factor."""
    known = parameters_of(type(plugin))
    for index, (name, value) in enumerate(plugin.parameters.items()):
        if isinstance(value, float) and value == known[name].default != 0:
            factor = 1.25 + 0.05 * index
            try:
                plugin = plugin.replace(**{name: value * factor if abs(value) >= 1 else value / factor})
            except SpecError:
                continue
    return plugin

"""The `svrg` method."""

from dataclasses import dataclass

from proxframe.arrays import Vector
from proxframe.engine.parts import Parts, Run
from proxframe.engine.problem import Problem
from proxframe.engine.stochastic.epochs import UNFINISHED, Epochs
from proxframe.engine.stochastic.plan import CAUTION, Plan, Stochastic

# A fresh snapshot is cheap and cuts the variance, so epochs start short where rows are plentiful.
_ROWS_PER_FEATURE, _FEWEST_STEPS = 16, 128
_LONGEST = 2  # passes, up to which an unfinished epoch doubles the next


@dataclass(frozen=True)
class Svrg(Stochastic):
    """Prox-SVRG: x+ = prox(v - t G, t) with G = grad f_I(v) - grad f_I(s) + grad f(s), for a batch of rows I.

    The snapshot s is the end of the last epoch of `inner` steps. v is x, or x moved ahead by the momentum, which
    starts afresh at each snapshot. Without `inner`, epochs start short and double while they end too soon.
    """

    name = "svrg"

    def start(self, problem: Problem, parts: Parts, x: Vector, seed: int) -> Run:
        return SvrgRun(problem, parts, x, seed, self.plan(problem, parts, self.batch), adapts=self.inner is None)


class SvrgRun(Epochs):
    def __init__(self, problem: Problem, parts: Parts, x: Vector, seed: int, plan: Plan, adapts: bool) -> None:
        self.adapts, self.longest = adapts, plan.inner
        if adapts:
            features = problem.model.shape[0]
            short = max(plan.inner // 4, _ROWS_PER_FEATURE * features // plan.batch, _FEWEST_STEPS)
            self.longest, plan = max(_LONGEST * plan.inner, _FEWEST_STEPS), plan._replace(inner=min(plan.inner, short))
        super().__init__(problem, parts, x, seed, plan)

    def accepted(self) -> None:
        self.store()
        if not self.settling() < UNFINISHED:
            return
        plan, caution = self.plan, self.plan.caution
        # A longer epoch is the safer cure. After that come longer steps, for as long as none has gone wrong.
        whole_pass = plan.inner * plan.batch >= self.n_rows
        bolder = whole_pass and not plan.accelerated if self.adapts else self.pace.clipped
        if bolder and self.pace.trust == 1:
            caution = max(caution / 2, 1 / self.memory)
        self.plan = plan._replace(inner=min(2 * plan.inner, self.longest), caution=caution)

    def rejected(self) -> None:
        self.plan = self.plan._replace(caution=min(2 * self.plan.caution, CAUTION))

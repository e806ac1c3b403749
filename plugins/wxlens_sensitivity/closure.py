"""How much of the true change in error the impacts account for."""

from collections.abc import Iterable, Mapping
from typing import Any

from wxlens.plugin import Outcome, Probe, Trial
from wxlens_sensitivity.ledger import Ledger, closure
from wxlens_sensitivity.norms import Judged
from wxlens_sensitivity.starts import each_start


class Closure(Judged):
    """The summed impact over the true change in forecast error. It comes with `fsoi` and `denial` unasked."""

    name = "fsoi_closure"
    reading = "At 1 the impacts account for the whole change. Far from 1 the model is too nonlinear: raise `nodes`."

    def measure(self, probe: Probe, trials: Iterable[Trial]) -> Ledger:
        ledger = Ledger(probe, [])
        for start in each_start(self, probe, trials):
            for norm, own in start.impacts:
                ledger.add(norm, start.trial.start, estimate=own.total, change=own.change)
        return ledger

    def conclude(self, measured: Mapping[Probe, Any]) -> Outcome:
        """From any ledger with the sums `estimate` and `change`."""
        return Outcome([score for ledger in measured.values() for score in ledger.scores(closure, "1", [""])])

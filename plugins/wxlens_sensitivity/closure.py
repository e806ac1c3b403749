"""How much of the true change in error the impacts account for."""

from collections.abc import Iterable, Mapping

from wxlens.data import Floats
from wxlens.plugin import Outcome, Probe, Sums, Trial
from wxlens_sensitivity.ledger import Ledger
from wxlens_sensitivity.norms import Judged
from wxlens_sensitivity.starts import Entry, Start


class Closure(Judged):
    """The summed impact over the true change in forecast error. It comes with `fsoi` and `denial` unasked.

    Σ fsoi / (e(x_a) − e(x_b)).

    Source: wxlens' own.
    """

    name = "fsoi_closure"
    reading = "At 1 the impacts account for the whole change. Far from 1 the model is too nonlinear: raise `nodes`."

    def measure(self, probe: Probe, trial: Trial) -> Entry:
        start = Start(self, probe, trial)
        for norm, own in start.impacts():
            start.entry.add(norm, own)
        return start.entry

    def gather(self, probe: Probe, measurements: Iterable[Entry]) -> Ledger:
        return Ledger(self, probe, [], measurements)

    def conclude(self, measured: Mapping[Probe, Ledger]) -> Outcome:
        return Outcome([score for ledger in measured.values() for score in ledger.scores(_ratio, "1", [""])])


def _ratio(sums: Sums) -> Floats:
    return sums["estimate"] / sums["change"]

"""The error of the wind as a vector."""

import numpy as np

from wxlens.data import Floats, split_level
from wxlens.plugin import Block, CaseMetric, NotApplicable, Subject, Sums
from wxlens_scores import questions


def _winds(variable: str) -> tuple[str, ...]:
    """The two components and the speed at a wind variable's level. Empty for other variables."""
    quantity = "ws" if variable.startswith("ws") else variable[0]
    where = variable.removeprefix(quantity)
    is_wind = quantity in ("u", "v", "ws") and split_level(f"t{where}")[0] == "t"
    return (f"u{where}", f"v{where}", f"ws{where}") if is_wind else ()


class WindVectorRmse(CaseMetric):
    """Root of the mean squared length of the wind's error, which counts direction as well as speed.

    √mean(Δu² + Δv²), for an ensemble of its mean. It is listed once for each level, under the first that is scored of
    `u`, `v` and the speed `ws`, and reads the components that it needs itself.

    Source: the form that WeatherBench uses.
    """

    name = "wind_vector_rmse"
    question = questions.ACCURACY
    reading = "The error of both wind components together; lower is better."
    better = "lower"
    limits = (0, None)
    depends_on_members = True
    needs = frozenset({"points"})

    def also_reads(self, variable: str) -> tuple[str, ...]:
        return _winds(variable)[:2]

    def check(self, subject: Subject) -> None:
        if not (winds := _winds(subject.variable)):
            raise NotApplicable("is for winds only, such as u10, u850 or ws10")
        listed = next(name for name in winds if name in (subject.variable, *(self.variables or subject.variables)))
        if listed != subject.variable:
            raise NotApplicable(f"is listed under {listed}")
        for component in winds[:2]:
            subject.other(variable=component)

    def sums(self, block: Block) -> Sums:
        east, north = (block.other(variable=name).points.error for name in _winds(block.subject.variable)[:2])
        sums = block.sums(squared=east**2 + north**2)
        return {"squared": sums["squared"], "area_kept": sums["weight"]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return np.sqrt(sums["squared"] / sums["area_kept"])

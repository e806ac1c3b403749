"""Why a model forecasts what it does: sensitivity and observation impact, after ECMWF's study of GraphDOP."""

from wxlens.plugin import Metric, hookimpl
from wxlens_sensitivity import closure, denial, fsoi, sensitivity, tangent


@hookimpl
def wxlens_metrics() -> list[type[Metric]]:
    return [
        sensitivity.Sensitivity,
        tangent.TangentLinear,
        tangent.AdjointTest,
        fsoi.Fsoi,
        closure.Closure,
        denial.Denial,
    ]

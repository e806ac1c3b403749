"""Which year's climate a model forecasts: its bias, lag and tails, set against its training and the warming."""

from wxlens.plugin import Metric, hookimpl
from wxlens_climate import bias, correction, exposure, lag, tails, warming


@hookimpl
def wxlens_metrics() -> list[type[Metric]]:
    return [
        bias.ClimateBias,
        lag.ClimateLag,
        tails.TailBias,
        exposure.TrainingExposure,
        warming.Warming,
        correction.BiasCorrection,
    ]

"""The time-mean bias."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.plugin import Measured, Part, Tile, member_mean
from wxlens_climate import questions
from wxlens_climate.significance import TestedMetric, margin
from wxlens_climate.statistics import time_mean


class ClimateBias(TestedMetric):
    """Time-mean bias of daily means, its share of the RMSE, and where it is significant.

    A free run's RMSE is that of each member's time mean, since its days are not the truth's.

    Source: figures 1, 4a and 5c of the cold-bias study.
    """

    name = "climate_bias"
    question = questions.BIAS

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        bias, z = self.bias_and_z(tile)
        if tile.subject.is_free_run:
            square = member_mean(time_mean(tile.forecast - tile.truth) ** 2)
        else:
            square = time_mean(tile.error**2)
        return {"bias": bias, "z": z, "square": square, "daily": tile.error}

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        points, means, significant = measured.points, measured.means, self.significant(measured.points["z"])
        # Too few days give no test, which is not the same as no significant bias.
        untested = np.isnan(points["z"]) & (points["bias"] != 0)
        stippled = measured.subject.places.mean(np.where(untested, np.nan, significant))
        return {
            "bias": Part(
                "Time-mean bias",
                means["bias"],
                points["bias"],
                interval=means["bias"] + np.outer([-1, 1], margin(means["daily"], measured.subject.days)),
                significant=significant,
                signed=True,
                curve=True,
                reading="Forecast minus truth.",
            ),
            "rmse_share": Part(
                "Bias as a share of the RMSE",
                np.abs(means["bias"]) / np.sqrt(means["square"]),
                np.abs(points["bias"]) / np.sqrt(points["square"]),
                units="1",
                reading="At 1, the whole error is a constant offset.",
            ),
            "significant": Part("Share of the area with a significant bias", stippled, units="1"),
        }

"""Each case metric's counterparts in `scores` and xskillscore, as functions of one start's members, truth and weights.

They are only timed. Where members are missing they differ from wxlens, and from each other, in what they leave out.
"""

from functools import partial

import numpy as np
import scores
import xskillscore
from scores.plotdata import roc
from scores.spatial import fss_2d_single_field

SPACE, THRESHOLD = ["lat", "lon"], 281


def of_mean(by_scores, by_xskillscore):
    return [
        lambda members, truth, weights: by_scores(members.mean("member"), truth, weights=weights),
        lambda members, truth, weights: by_xskillscore(
            members.mean("member"), truth, SPACE, weights.broadcast_like(truth), skipna=True
        ),
    ]


def of_members(function, **options):
    return lambda members, truth, weights: function(members, truth, weights=weights, **options)


def event(members, truth):
    return (members >= THRESHOLD).sum("member") / members.count("member"), (truth >= THRESHOLD).where(truth.notnull())


def contingency(method, members, truth, weights):
    probability, observed = event(members, truth)
    return getattr(scores.categorical.BinaryContingencyManager(probability >= 0.5, observed), method)()


def fss(members, truth, weights):
    field = members.mean("member").values
    return [
        fss_2d_single_field(field, truth.values, event_threshold=THRESHOLD, window_size=(size, size))
        for size in (1, 3, 5, 9, 17)
    ]


def seeps(members, truth, weights):
    dry, heavy = (truth.fillna(0) * 0 + value for value in (0.5, 2))
    return scores.categorical.seeps(members.mean("member") - 280, truth - 280, dry, heavy, weights=weights)


def reliability(members, truth, weights):
    return xskillscore.reliability(truth >= THRESHOLD, event(members, truth)[0], SPACE)


def roc_curve(members, truth, weights):
    return roc(*event(members, truth), np.linspace(0, 1, len(members) + 1), weights=weights, check_args=False)


ensemble = {"ensemble_member_dim": "member"}
COUNTERPARTS = {
    "bias": of_mean(scores.continuous.additive_bias, xskillscore.me),
    "mae": of_mean(scores.continuous.mae, xskillscore.mae),
    "rmse": of_mean(scores.continuous.rmse, xskillscore.rmse),
    "acc": of_mean(None, xskillscore.pearson_r)[1:],
    "crps": [
        of_members(scores.probability.crps_for_ensemble, method="fair", **ensemble),
        lambda members, truth, weights: xskillscore.crps_ensemble(truth, members, dim=SPACE, weights=weights),
    ],
    "rank_histogram": [
        of_members(scores.probability.rank_histogram, ens_member_dim="member"),
        lambda members, truth, weights: xskillscore.rank_histogram(truth, members, SPACE),
    ],
    "brier": [
        of_members(scores.probability.brier_score_for_ensemble, event_thresholds=THRESHOLD, **ensemble),
        lambda members, truth, weights: xskillscore.threshold_brier_score(truth, members, THRESHOLD, weights=weights),
    ],
    "twcrps": [of_members(scores.probability.tail_tw_crps_for_ensemble, threshold=THRESHOLD, **ensemble)],
    "reliability": [reliability],
    "roc": [roc_curve],
    "roc_area": [
        lambda members, truth, weights: scores.probability.roc_auc(
            *event(members, truth), weights=weights, check_args=False
        )
    ],
    "pod": [partial(contingency, "probability_of_detection")],
    "far": [partial(contingency, "false_alarm_ratio")],
    "csi": [partial(contingency, "critical_success_index")],
    "ets": [partial(contingency, "equitable_threat_score")],
    "frequency_bias": [partial(contingency, "frequency_bias")],
    "fss": [fss],
    "seeps": [seeps],
}

import numpy as np
import pytest

import synthetic
import wxlens
from wxlens.engine import limits, tiles
from wxlens.plugin import Metric
from wxlens.plugin.registry import installed


@pytest.fixture
def rain():
    """Simulated, with gaps, in metres and on a finer grid than its truth, which has a month of history."""
    random = np.random.default_rng(0)
    members = random.gamma(0.7, 4e-3, (2, 2, 7, 9, 16))
    members[0, 0, :, 2:5, :3] = members[1, 0, 3] = members[1, 1, :, :5] = np.nan
    truths = random.gamma(0.7, 4, (31, 5, 8))
    truths[-2, 0] = np.nan
    forecast = synthetic.forecast(members, "tp", "m", accumulation="24h")
    forecast["init_time"] = forecast.init_time + 28 * 24 * synthetic.HOUR
    truth = synthetic.truth(truths, "tp", "mm", accumulation="24h")
    return {"many": forecast, "one": forecast.isel(member=1, drop=True).fillna(1e-3)}, truth.isel(time=slice(30))


def shrink(monkeypatch, whole):
    monkeypatch.setattr(limits, "WHOLE_VALUES", whole)
    monkeypatch.setattr(limits, "PIECE_VALUES", whole // 2)
    monkeypatch.setattr(limits, "BLOCK_VALUES", 1)


def test_tiles_change_no_pointwise_metric(rain, study, monkeypatch):
    metrics = [
        {name: {"percentiles": 60, "thresholds": 1} if "percentiles" in metric.model_fields else {}}
        for name, metric in installed().all(Metric).items()
        if metric.pointwise
    ]
    options = {"metrics": metrics, "climatology": "truth", "regions": ["global", "tropics"]}
    whole, windows, read = wxlens.score(*rain, **options), set(), tiles._Spooled.read
    shrink(monkeypatch, 150)
    monkeypatch.setattr(tiles._Spooled, "read", lambda own, window: windows.add(window.start) or read(own, window))
    study.assert_same(wxlens.score(*rain, **options), whole)
    assert len(windows) == 5
    assert len(whole.tree.children) == len(metrics) > 20


def test_whole_field_metrics_read_members_in_batches_up_to_the_limit(rain, study, monkeypatch):
    whole = wxlens.score(*rain, metrics=["energy_score", "crps"])
    shrink(monkeypatch, 600)
    study.assert_same(wxlens.score(*rain, metrics=["energy_score", "crps"]), whole)
    shrink(monkeypatch, 150)
    monkeypatch.setattr(limits, "MOST_VALUES", 400)
    with pytest.raises(wxlens.InputError, match=r"limit of 400.*leave out energy_score"):
        wxlens.score(*rain, metrics=["energy_score", "crps"])

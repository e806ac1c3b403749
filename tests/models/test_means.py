"""A model's forecasts are means or instants as its data is, and meet a truth as stored ones do."""

import numpy as np
import pytest
import xarray as xr

import wxlens
from synthetic import HOUR, START, pick, truth

DAYS = 40
CHOSEN = {"inits": START + 30 * 24 * HOUR, "leads": "24h", "metrics": "bias"}


@pytest.fixture
def instants():
    """Each day is 1 K warmer than the last, and midnight is 4 K below its day's mean."""
    values = 260 + np.arange(DAYS)[:, None] + np.array([-4, 0, 4, 0])
    return truth(np.broadcast_to(values.reshape(-1, 1, 1), (4 * DAYS, 3, 4)).astype("f4"), every=6, first=0)


@pytest.fixture
def means(instants):
    daily = instants.resample(time="1D").mean()
    daily.t2m.attrs = {"units": "K", "cell_methods": "time: mean"}
    return daily


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("persistence", "initial"),
        ("damped_persistence", "initial"),
        ("lim", "initial"),
        ("damped_persistence", "history"),
        ("climatology", "source"),
    ],
)
def test_a_baseline_of_daily_means_is_not_scored_against_instants(instants, means, model, key):
    with pytest.raises(wxlens.InputError, match="holds daily means of t2m"):
        wxlens.score({"M": {"model": model, key: means}}, instants, **CHOSEN)


def test_persistence_of_instants_is_not_scored_against_daily_means(instants, means):
    with pytest.raises(wxlens.InputError, match="holds daily means of t2m, but M holds instants"):
        wxlens.score({"M": {"model": "persistence", "initial": instants}}, means, **CHOSEN)


def test_persistence_of_daily_means_meets_a_daily_truth_by_date(means):
    at_noon = means.assign_coords(time=means.time + 12 * HOUR).drop_attrs()
    at_noon.t2m.attrs = {"units": "K"}
    results = wxlens.score({"M": {"model": "persistence", "initial": means}}, at_noon, **CHOSEN)
    assert pick(results, "bias") == pytest.approx(-1)


def test_a_written_forecast_of_daily_means_stays_one(instants, means, tmp_path):
    wxlens.forecast("persistence", means, CHOSEN["inits"], "2d", every="1d", output=tmp_path / "p.nc")
    assert pick(wxlens.score(tmp_path / "p.nc", means, metrics="bias"), "bias") == pytest.approx([0, -1, -2])
    with pytest.raises(wxlens.InputError, match="means of t2m"):
        wxlens.score(tmp_path / "p.nc", instants)


def test_monthly_means_are_persisted_and_written_by_calendar_month(tmp_path):
    months = truth(np.broadcast_to(270.0 + np.arange(6)[:, None, None], (6, 3, 4)), cell_methods="time: mean")
    months = months.assign_coords(time=xr.date_range("2024-01-01", periods=6, freq="MS"))
    wxlens.forecast("persistence", months, "2024-01-01", "3mo", every="1mo", output=tmp_path / "p.nc")
    assert pick(wxlens.score(tmp_path / "p.nc", months, metrics="bias"), "bias") == pytest.approx([0, -1, -2, -3])


def test_a_climatology_of_monthly_means_serves_for_days(means):
    months = truth(np.full((24, 3, 4), 280.0), cell_methods="time: mean")
    months = months.assign_coords(time=xr.date_range("2020-01-01", periods=24, freq="MS"))
    results = wxlens.score({"M": {"model": "climatology", "source": months}}, means, **CHOSEN)
    assert pick(results, "bias") == pytest.approx(280 - 291)

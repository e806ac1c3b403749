"""Series metrics in a rerun: only what is new is read, and the results are those of a fresh run."""

import collections
import contextlib
import shutil
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import wxlens
from archives.layouts import zarr_objects
from archives.replica import mirrored
from climate.records import dates, issued, record, red_noise
from toy_models import LAT, LON, Extrapolating, Extrapolation, gain_file
from wxlens.engine import series_batches
from wxlens.engine.series import SeriesStudy

TIMES = dates("2020-01-01", "2020-02-29")
TRUTH = record(TIMES, 280 + red_noise(0, (len(TIMES), 4, 8)), lat=list(LAT), lon=list(LON))


def forecast(seed):
    return issued((TRUTH + red_noise(seed, TRUTH.shape)).rename("t2m").assign_attrs(units="K"), 24, 48)


class Climate:
    """Simulated daily records in files, and a count of the days read from each."""

    read: ClassVar = collections.Counter()

    def __init__(self, folder, assert_same):
        self.folder, self.assert_same = folder, assert_same
        for name, data in {"truth": TRUTH, "A": forecast(1), "B": forecast(2), "C": forecast(3)}.items():
            self.write(name, data)

    def write(self, name, data):
        data.to_netcdf(self.folder / "new")
        (self.folder / "new").replace(self.folder / f"{name}.nc")

    def experiment(self, names="AB", **options):
        usual = {"truth": self.folder / "truth.nc", "metrics": ["climate_bias", "tail_bias"], "reports": []}
        return {"forecasts": {name: self.folder / f"{name}.nc" for name in names}} | usual | options

    def rerun(self, names="AB", **options):
        self.read.clear()
        results = wxlens.run(self.experiment(names, **options), output=self.folder / "out")
        read = +self.read
        self.assert_same(results, wxlens.run(self.experiment(names, **options)))
        return read


@pytest.fixture
def climate(study, monkeypatch):
    read_means = series_batches.read_means

    def counted(wanted):
        for series, days in wanted.items():
            Climate.read[series.field.origin.rpartition("/")[2].partition(".")[0]] += len(days)
        return read_means(wanted)

    monkeypatch.setattr(series_batches, "read_means", counted)
    return Climate(study.folder, study.assert_same)


def test_only_a_new_forecast_is_read(climate):
    assert set(climate.rerun()) == {"A", "B", "truth"}
    assert not climate.rerun(name="again", baseline="A")
    assert set(climate.rerun("ABC")) == {"C", "truth"}
    assert not climate.rerun("CA", metrics=[{"tail_bias": {"label": "tails"}}], leads="24h")


def test_a_changed_file_or_option_gives_no_stale_number(climate):
    climate.rerun()
    climate.write("B", forecast(4))
    assert set(climate.rerun()) == {"B", "truth"}
    for options in (
        {"metrics": [{"tail_bias": {"percentile": 20}}]},
        {"regions": [{"name": "global", "lat": [0, 90]}]},
        {"inits": {"start": "2020-01-05"}},
        {"grid": 90},
    ):
        assert set(climate.rerun(**options)) == {"A", "B", "truth"}
    climate.write("truth", TRUTH.copy(data=TRUTH.values[::-1]))
    assert set(climate.rerun()) == {"A", "B", "truth"}


def test_a_new_forecasts_gaps_reach_the_others_at_that_lead_alone(climate):
    days = climate.rerun("A")["A"] // 2
    gappy = forecast(3)
    gappy[5:20, 0, 1] = np.nan
    climate.write("C", gappy)
    assert climate.rerun("AC")["A"] == days
    assert not climate.rerun("AC")
    assert not climate.rerun("A")
    read = climate.rerun("ABC")
    assert (read["A"], read["B"], read["C"]) == (0, 2 * days, days)


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_gives_a_fresh_runs_results(climate, seed):
    random = np.random.default_rng(seed)
    climate.write("other", TRUTH.where(random.random(TRUTH.shape) > 0.1))
    for _ in range(6):
        changed = forecast(random.integers(9))
        changed[:9, random.integers(2), 2] = random.choice([np.nan, 281])
        climate.write(random.choice(list("ABC")), changed)
        truths = {name: climate.folder / random.choice(["truth.nc", "other.nc"], p=[0.8, 0.2]) for name in "ABC"}
        names = random.permutation(list("ABC"))[: random.integers(1, 4)].tolist()
        forecasts = {name: {"source": climate.folder / f"{name}.nc", "truth": truths[name]} for name in names}
        climate.rerun(forecasts=forecasts, metrics=random.permutation(["climate_bias", "tail_bias"])[:1].tolist())


@pytest.fixture
def rolled_out(climate, monkeypatch):
    """Options that run a network for two days from each midnight."""
    times = dates("2020-01-01", "2020-01-24", "6h")
    analyses = record(times, 280 + red_noise(5, (len(times), 4, 8)), lat=list(LAT), lon=list(LON)).to_dataset()
    climate.write("era", analyses.assign(orog=(analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")))
    monkeypatch.setattr(series_batches, "BATCH_BYTES", 1)
    (climate.folder / "weights").mkdir()
    model = Extrapolation(checkpoint=gain_file(climate.folder / "weights/gain.pt", 0.1))
    usual = {"forecasts": {"M": model}, "truth": climate.folder / "era.nc", "variables": "t2m", "leads": "24h"}
    return lambda last, **options: (
        usual | {"metrics": "climate_bias", "inits": {"start": "2020-01-02", "end": f"2020-01-{last}"}} | options
    )


def test_a_model_runs_only_from_new_starts(climate, rolled_out):
    each = climate.rerun(**rolled_out(11))["M"] / 10
    assert climate.rerun(**rolled_out(14))["M"] == 3 * each
    assert "M" not in climate.rerun(
        **rolled_out(12, metrics=[{"climate_bias": {"period": ["2020-01-05", "2020-01-09"]}}])
    )
    gain_file(climate.folder / "weights/gain.pt", 0.2)
    assert climate.rerun(**rolled_out(11))["M"] == 10 * each
    assert len([*(climate.folder / "out/.wxlens/days").iterdir()]) == 1


def test_an_interrupted_model_goes_on_where_it_was(climate, rolled_out, monkeypatch):
    forward, steps = Extrapolating.forward, []

    def interrupted(*arguments):
        if len(steps) == 7 * 9 + 2:
            raise KeyboardInterrupt
        steps.append(None)
        return forward(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Extrapolating, "forward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            climate.rerun(**rolled_out(13))
    assert climate.rerun(**rolled_out(13))["M"] == 3


def test_a_worker_that_outlives_its_run_spoils_no_days_of_the_next(climate, rolled_out, monkeypatch):
    late = []

    def interrupted(self, errand):
        late.append((self, errand))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(SeriesStudy, "spool", interrupted)
        with pytest.raises(KeyboardInterrupt):
            climate.rerun(**rolled_out(11))
    later = {"start": "2020-01-05", "end": "2020-01-11"}
    climate.rerun(**rolled_out(11, inits=later))
    with contextlib.suppress(wxlens.InputError):
        SeriesStudy.spool(*late[0])
    assert "M" not in climate.rerun(**rolled_out(11, inits=later, metrics=[{"climate_bias": {"season": "JF"}}]))


def test_a_station_that_a_later_file_gives_another_height_is_scored_again(climate, rolled_out):
    (folder := climate.folder / "stations").mkdir()
    options = rolled_out(11, truth={"source": folder, "units": {"t2m": "K"}})
    options["forecasts"]["M"] = {
        "model": options["forecasts"]["M"], "initial": climate.folder / "era.nc", "height_correction": True,
    }  # fmt: skip
    for month, height in (("01", 100), ("03", 900)):
        station = {"station": "a", "lat": 10, "lon": 40, "height": height, "t2m": 280.0}
        times = dates(f"2020-{month}-01", f"2020-{month}-20", "6h")
        pd.DataFrame(station | {"time": times}).to_csv(folder / f"{month}.csv", index=False)
        climate.rerun(**options)


def test_kept_days_that_were_cut_short_are_run_again(climate, rolled_out):
    climate.rerun(**rolled_out(11))
    (values,) = (climate.folder / "out/.wxlens/days").glob("*/values.f32")
    values.write_bytes(values.read_bytes()[:-200])
    assert climate.rerun(**rolled_out(12))["M"] == 3


def test_a_failed_rollout_is_found_again(climate, rolled_out):
    gain_file(climate.folder / "weights/gain.pt", 1e12)
    assert climate.rerun(**rolled_out(11))["M"] == climate.rerun(**rolled_out(11))["M"] > 0


def test_without_room_no_days_are_kept(climate, rolled_out, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=3000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert climate.rerun(**rolled_out(11))["M"] == climate.rerun(**rolled_out(11))["M"] > 0


def test_a_remote_store_is_read_once_until_it_changes(climate, monkeypatch):
    with mirrored(monkeypatch, climate.folder / "cache") as server:
        objects = zarr_objects(forecast(1).to_dataset(), {"init_time": 1})
        late = {key: objects.pop(key) for key in ["t2m/7.0.0.0"]}
        server.put("bucket/R.zarr", objects)
        options = {"forecasts": {"R": f"{server.url}/bucket/R.zarr"}, "leads": "24h"}
        days = climate.rerun(**options)["R"]
        assert climate.rerun(**options, metrics="climate_bias")["R"] == 1
        server.put("bucket/R.zarr", late)
        assert climate.rerun(**options)["R"] in (1, days)
        assert not climate.rerun(**options)
        assert "R" not in climate.rerun(**options, metrics=[{"tail_bias": {"percentile": 20}}])
        server.put("bucket/R.zarr", zarr_objects(forecast(2).to_dataset(), {"init_time": 1}))
        assert climate.rerun(**options)["R"] == days

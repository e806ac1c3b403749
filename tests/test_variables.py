"""Units, rain totals and derived variables."""

import metpy.calc
import numpy as np
import pytest
import xarray as xr
from metpy.units import units

import wxlens
from gribs import write_grib
from synthetic import HOUR, START, forecast, pick, truth


def one(value, name, unit, **attrs):
    return truth(np.reshape(value, (-1, 1, 1)).astype(float), name, unit, **attrs)


def leads(values, name="tp", unit="mm", **options):
    return forecast(np.reshape(values, (1, -1, 1, 1, 1)).astype(float), name, unit, **options)


@pytest.mark.parametrize(
    ("name", "value", "unit", "real"),
    [
        ("msl", 1013, "Pa", "hPa"),
        ("msl", 101300, "hPa", "Pa"),
        ("t850", 275, "degC", "K"),
        ("z500", 5500, "m2 s-2", "m"),
        ("r850", 0.7, "%", "1"),
        ("r850", 70, "1", "%"),
        ("q850", 8, "kg/kg", "g/kg"),
        ("tp", 12, "m", "mm"),
    ],
)
def test_a_field_plainly_in_another_unit_is_refused(name, value, unit, real):
    with pytest.raises(wxlens.InputError, match=f"plainly in {real}"):
        wxlens.score(leads([value], name, unit), one([value], name, real))


def test_global_rain_in_metres_labelled_millimetres_is_refused():
    rain = np.random.default_rng(0).gamma(0.2, 10, (1, 45, 90))
    truths = truth(rain, "tp", "mm", lat=np.arange(-88, 90, 4))
    with pytest.raises(wxlens.InputError, match=r"plainly in m\b"):
        wxlens.score(forecast(rain[None, None] / 1000, "tp", "mm", lat=truths.lat.values), truths)


@pytest.mark.parametrize("values", [[330, 330], [100, 500], [-5000, 1e6], [280, np.inf]])
def test_a_forecast_that_is_merely_bad_is_scored(values):
    results = wxlens.score(forecast(np.reshape(values, (1, 1, 1, 1, 2))), truth(np.full((1, 1, 2), 280.0)))
    finite = np.array(values)[np.isfinite(values)]
    assert pick(results, "mae") == np.abs(finite - 280).mean()


@pytest.mark.parametrize(("name", "value"), [("u10", 5), ("tp", 0.2), ("z1000", 100), ("t2m", 75)])
def test_a_missing_unit_in_doubt_is_refused(name, value):
    with pytest.raises(wxlens.InputError, match=f"has no unit.*`units: {{{name}: "):
        wxlens.score(leads([value], name, None), one([value], name, None))


def test_an_undeclared_fill_value_is_refused_until_it_is_declared():
    truths = truth([[[280.0, -999]]])
    forecasts = forecast(np.full((1, 1, 1, 1, 2), 281.0))
    with pytest.raises(wxlens.InputError, match="`missing: -999`"):
        wxlens.score(forecasts, truths)
    assert pick(wxlens.score(forecasts, {"source": truths, "missing": "-999"}), "rmse") == 1


def test_unknown_variables_convert_by_their_labels():
    results = wxlens.score(leads([2], "visibility", "km"), one([1500], "visibility", "m"))
    assert (pick(results, "bias"), pick(results, "bias", "units")) == (500, "m")
    for unit in ("kg", None):
        with pytest.raises(wxlens.InputError, match="visibility is in"):
            wxlens.score(leads([2], "visibility", unit), one([1500], "visibility", "m"))


def test_skin_temperature_is_never_2_m_temperature():
    with pytest.raises(wxlens.InputError, match=r"(?s)share no variable.*has skt.*has t2m"):
        wxlens.score(leads([280], "surface_temperature", "K"), one([280], "t2m", "K"))


def test_variables_by_any_name_or_at_every_level():
    fields = xr.merge(
        [leads([v], n, u) for n, v, u in [("t2m", 280, "K"), ("z500", 5e4, "m2/s2"), ("z850", 14e3, "m2/s2")]]
    )
    truths = fields.isel(init_time=0, lead_time=0, drop=True).expand_dims(time=[START + 24 * HOUR])
    assert list(wxlens.score(fields, truths, variables=["2m_temperature", "Z"]).table.variable.unique()) == [
        "t2m",
        "z500",
        "z850",
    ]
    with pytest.raises(wxlens.InputError, match=r"no variable 't2n'. Did you mean 't2m'. It has t2m, z500, z850"):
        wxlens.score(fields, truths, variables=["t2n"])


def test_the_interval_is_the_shortest_that_all_can_total_unless_one_is_named():
    six_hourly = leads(np.arange(1, 9), every=6, accumulation="6h")
    twelve_hourly = one([0, 1, 0, 2], "tp", "mm", every=12, accumulation="12h")
    results = wxlens.score(six_hourly, twelve_hourly)
    assert pick(results, "bias") == pytest.approx([3, 6, 11, 13])
    assert list(pick(results, "bias", "lead_hours")) == [12, 24, 36, 48]
    assert pick(wxlens.score(six_hourly, twelve_hourly, variables=["tp24h"]), "bias") == pytest.approx([9, 17, 24])


def test_running_totals_with_a_step_that_widens():
    hours = np.array([3, 6, 9, 12, 18, 24, 30])
    results = wxlens.score(leads(2 * hours, leads=hours), one([1] * 30, "tp", "mm", every=1))
    assert list(pick(results, "bias", "lead_hours")) == [6, 9, 12, 18, 24, 30]
    assert set(pick(results, "bias")) == {6}


def test_a_truth_with_leads_gives_totals_from_its_shortest(tmp_path):
    """Each run rains 6 mm in its first six hours and 60 in its second."""
    messages = [
        {"values": total, "name": 228228, "start": f"20240101{hour:02}", "since": 0, "step": step}
        for hour in (0, 6, 12, 18)
        for step, total in ((0, 0), (6, 6), (12, 66))
    ]
    truths = write_grib(tmp_path / "gdas.grib2", messages)
    six_hourly = forecast(np.full((1, 4, 1, 5, 8), 7.0), "tp", "mm", every=6, accumulation="6h")
    assert pick(wxlens.score(six_hourly, truths), "bias") == pytest.approx([1] * 4)
    assert pick(wxlens.score(six_hourly, truths, variables=["tp24h"]), "bias") == pytest.approx(4)


def test_bounds_place_a_rate_on_its_day():
    rate = one(np.array([1, 2]) / 86400, "pr", "kg m-2 s-1", first=12)
    rate["time_bnds"] = ("time", "bnds"), rate.time.values[:, None] + HOUR * np.array([-12, 12])
    assert pick(wxlens.score(leads([1, 5], accumulation="24h"), rate), "bias") == pytest.approx([0, 3])


def test_a_daily_total_that_could_begin_or_end_at_its_stamp_is_refused():
    forecasts, gauges = leads([1, 5], accumulation="24h"), one([1, 5, 9], "tp", "mm", first=0)
    with pytest.raises(wxlens.InputError, match="its end or its beginning"):
        wxlens.score(forecasts, gauges)
    results = wxlens.score(forecasts, {"source": gauges, "accumulation": "24h", "time_offset": "24h"})
    assert list(pick(results, "bias")) == [0, 0]


def test_an_unstated_bucket_is_refused():
    steps = np.random.default_rng(0).gamma(1, 3, (1, 4, 1, 10, 20))
    steps[:, 1::2] += steps[:, ::2]
    with pytest.raises(wxlens.InputError, match="running total that is reset"):
        wxlens.score(
            forecast(steps, "tp", "mm", every=3), truth(steps[0, :, 0], "tp", "mm", every=3, accumulation="3h")
        )


def test_daily_means_match_by_date_but_never_hourly_values():
    noon = one([280, 282], "tas", "K", first=12, cell_methods="time: mean")
    assert pick(wxlens.score(noon, one([281, 281], "t2m", "K", first=0)), "mae") == 1
    with pytest.raises(wxlens.InputError, match=r"daily means .* values every 1h"):
        wxlens.score(noon, one([281] * 48, "t2m", "K", every=1))


def test_a_date_that_the_real_calendar_lacks_is_left_out():
    model = one([280, 281, 282, 283], "tas", "K").assign_coords(
        time=xr.date_range("2023-02-28", periods=4, calendar="360_day")
    )
    real = one([280, 283], "t2m", "K").assign_coords(time=xr.date_range("2023-02-28", periods=2))
    results = wxlens.score(model, real)
    assert (pick(results, "mae"), pick(results, "mae", "cases")) == (0, 2)
    assert any("2 times left out" in note for note in results.run.notes)


def test_wind_speed_is_taken_of_each_member():
    winds = xr.merge(
        [
            forecast(np.reshape(pair, (1, 1, 2, 1, 1)), name, "m/s")
            for name, pair in (("u10", [3.0, -3]), ("v10", [4.0, -4]))
        ]
    )
    assert pick(wxlens.score(winds, one([0], "ws10", "m/s")), "bias") == 5


def test_humidity_conversions_agree_with_metpy():
    state = xr.merge([leads([283], "t850", "K"), leads([0.006], "q850", "kg/kg")])
    pressure, temperature = 850 * units.hPa, 283 * units.K
    relative = metpy.calc.relative_humidity_from_specific_humidity(pressure, temperature, 0.006).m_as("percent")
    dew_point = metpy.calc.dewpoint_from_specific_humidity(pressure, 0.006 * units("kg/kg")).m_as("K")
    assert pick(wxlens.score(state, one([relative], "r850", "%"), variables=["r850"]), "bias") == pytest.approx(
        0, abs=0.15
    )
    assert pick(wxlens.score(state, one([dew_point], "td850", "K"), variables=["td850"]), "bias") == pytest.approx(
        0, abs=0.02
    )
    surface = xr.merge([one([283], "t2m", "K"), one([relative], "r2", "%"), one([85000], "sp", "Pa")])
    assert pick(wxlens.score(leads([0.006], "q2", "kg/kg"), surface, variables=["q2"]), "bias") == pytest.approx(
        0, abs=1.5e-5
    )


def test_winds_along_a_projected_grid_are_turned_to_north():
    """On a polar stereographic plane, the x axis points east at Greenwich and north at 90° W."""
    x, y = np.meshgrid(np.linspace(-0.5, -0.1, 9), np.linspace(-0.2, 0.2, 9))
    lat, lon = 90 - 2 * np.degrees(np.arctan(np.hypot(x, y) / 2)), np.degrees(np.arctan2(x, -y))
    attrs = {"units": "m/s", "GRIB_uvRelativeToGrid": 1}
    along_x = xr.Dataset(
        {"u10": (("y", "x"), 1 + 0 * x, attrs), "v10": (("y", "x"), 0 * x, attrs)},
        {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon)},
    )
    turned = wxlens.open_dataset(along_x)
    np.testing.assert_allclose(turned.u10, np.cos(np.radians(lon)), atol=1e-3)
    np.testing.assert_allclose(turned.v10, -np.sin(np.radians(lon)), atol=1e-3)
    np.testing.assert_allclose(wxlens.open_dataset(along_x.transpose("x", "y")).v10, turned.v10)

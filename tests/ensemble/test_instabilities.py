import metpy.calc
import numpy as np
import pytest
import xarray as xr
from metpy.units import units

import wxlens
from synthetic import forecast
from wxlens.data import InputError, ProjectedGrid, ReducedGrid, RegularGrid, Sites, unit_vectors
from wxlens_ensemble.gradient import gradient_size

LAT, LON = np.arange(-90.0, 91, 2), np.arange(0.0, 360, 2)
ROWS, COLUMNS = np.mgrid[:20, :30]
GRIDS = {
    "global": RegularGrid(LAT, LON),
    "north first, from 180": RegularGrid(LAT[::-1], np.roll(LON, 90)),
    "longitude first": RegularGrid(LAT, LON, lon_first=True),
    "across Greenwich": RegularGrid(LAT[50:70], np.r_[0:20, 340:360]),
    "projected": ProjectedGrid(30 + ROWS + 0.3 * COLUMNS, COLUMNS - 0.5 * ROWS),
    "reduced": ReducedGrid(LAT[-2:0:-1], [np.linspace(0, 360, 400 - int(abs(lat)), False) for lat in LAT[-2:0:-1]]),
}


def mapped(source, variable, **options):
    """Each forecast's ensemble mean."""
    metric = {"maps": {"show": ["mean"], "members": []}}
    return wxlens.score(source, variables=[variable], metrics=[metric], **options).tree["maps"][variable].squeeze()


@pytest.mark.parametrize("name", GRIDS)
def test_the_gradient_of_a_plane_through_the_globe(name):
    """30 K × the cosine of the angle from a place has the gradient 30 K × its sine per radian."""
    grid = GRIDS[name]
    cosine = unit_vectors(grid.lat, grid.lon) @ unit_vectors(np.array(20.0), np.array(130.0))
    size = gradient_size((270 + 30 * cosine)[None, None].astype("f4"), grid)[0, 0]
    assert 6371 * size == pytest.approx(
        30 * np.sqrt(1 - np.minimum(cosine**2, 1)), abs=0.6 if name == "reduced" else 0.03
    )


def test_stations_have_no_gradient():
    with pytest.raises(InputError, match="needs a grid"):
        gradient_size(np.zeros((1, 1, 2)), Sites([0, 1], [0, 1]))


def test_baroclinicity_is_taken_of_each_member():
    """Opposite slopes of 1 K a degree, which cancel in the mean temperature."""
    lat = np.arange(40.0, 45)
    values = 270 + np.array([1, -1])[:, None, None] * np.tile(lat[:, None] - 42, 4)
    field = mapped(forecast(values[None, None], "t850", lat=lat, lon=np.arange(4.0)), "baroclinicity850")
    assert field.values == pytest.approx(1 / 111.195, rel=1e-5)
    assert field.attrs["units"] == "K/km"


def columns(temperature, humidity, sp=None):
    """The same profile, as {hPa: value}, at four points."""
    fields = [(f"t{level}", "K", value) for level, value in temperature.items()]
    fields += [(f"q{level}", "kg/kg", value) for level, value in humidity.items()]
    fields += [("sp", "Pa", sp)] * (sp is not None)
    return xr.merge([forecast(np.full((1, 1, 1, 1, 4), value), name, unit) for name, unit, value in fields])


# Without moisture θe is θ, which is 300, 303 and 309 K.
DRY = {level: theta * (level / 1000) ** 0.2854 for level, theta in {1000: 300, 850: 303, 700: 309, 500: 330}.items()}


def test_levels_below_ground_are_masked():
    source = columns(DRY, dict.fromkeys(DRY, 0.0), sp=np.array([101_000.0, 100_000, 90_000, 80_000]))
    expected = [-9 / 300, -9 / 300, -6 / 150, np.nan]
    assert mapped(source, "convective_instability").values == pytest.approx(expected, rel=1e-4, nan_ok=True)


def test_only_the_levels_that_all_forecasts_have_are_used():
    sources = {"deep": columns(DRY, dict.fromkeys(DRY, 0.0)), "shallow": columns(DRY, {850: 0.0, 700: 0.0})}
    assert mapped(sources, "convective_instability").values == pytest.approx(-6 / 150, rel=1e-4)


def test_moisture_below_makes_a_layer_unstable():
    assert (mapped(columns(DRY, {1000: 0.018, 700: 0.002}), "convective_instability") > 0).all()


@pytest.fixture(scope="module")
def reanalysis(real_data):
    parts = [xr.load_dataset(real_data / "ncep-r1" / f"{name}_2022_day5.nc")[name] for name in ("air", "shum")]
    return xr.merge(parts, join="inner", combine_attrs="drop_conflicts").isel(time=[0]).sortby("lat")


def test_baroclinicity_agrees_with_metpy(reanalysis):
    field = reanalysis.air.sel(level=850).squeeze().astype("f8").assign_attrs(units="K")
    field = field.metpy.assign_crs(grid_mapping_name="latitude_longitude", earth_radius=6_371_000)
    expected = 1000 * np.hypot(
        *(np.asarray(getattr(part, "m", part)) for part in metpy.calc.geospatial_gradient(field))
    )
    # MetPy neither goes round the globe nor treats the poles.
    inner = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(mapped(reanalysis, "baroclinicity850")[inner], expected[inner], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("humidity", ["q", "r"])
def test_convective_instability_agrees_with_metpy(reanalysis, humidity):
    layer = reanalysis.sel(level=[1000, 925, 850, 700])
    layer = layer.assign(shum=layer.shum.clip(1e-6))
    pressure, temperature = layer.level.values[:, None, None] * units.hPa, layer.air.values[0] * units.K
    dew_point = metpy.calc.dewpoint_from_specific_humidity(pressure, layer.shum.values[0] * units("kg/kg"))
    theta = metpy.calc.equivalent_potential_temperature(pressure, temperature, dew_point).m
    if humidity == "r":
        # The IFS's blend of saturation over water and over ice.
        water, ice = (metpy.calc.saturation_vapor_pressure(temperature, phase=each) for each in ("liquid", "solid"))
        saturated = ice + (water - ice) * np.clip((temperature.m - 250.16) / 23, 0, 1) ** 2
        percent = 100 * (metpy.calc.saturation_vapor_pressure(dew_point) / saturated).m_as("")
        layer = layer.drop_vars("shum").assign(r=(layer.air.dims, percent[None], {"units": "%"}))
    # MetPy's saturation pressure is not Bolton's.
    expected = (theta[0] - theta[-1]) / 300
    np.testing.assert_allclose(mapped(layer, "convective_instability"), expected, rtol=0.005, atol=1e-3)

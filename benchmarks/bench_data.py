"""Opening GRIB, regridding, and scoring against stations."""

import shutil
from functools import partial

import eccodes
import numpy as np
import xarray as xr
import xarray_regrid  # noqa: F401 (registers the accessor)

import wxlens
from harness import Row, on_all_cores, race, simulated, values_of
from wxlens.data import RegularGrid, cache_folder
from wxlens.data.regridding import weights

THREE = ["bias", "mae", "rmse"]


def opening(scratch, members, what):
    """2,000 messages on a 1° grid: the members' steps, each with 5 levels and 2 variables."""
    path, handle = scratch / "many.grib2", eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
    keys = {"productDefinitionTemplateNumber": 1, "Ni": 360, "Nj": 181, "bitsPerValue": 16}
    keys |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90}
    keys |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 359}
    for key, value in (keys | {"iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.random.default_rng(0).normal(250, 5, 360 * 181))
    with path.open("wb") as file:
        for member, step, level, name in np.ndindex(members, 200 // members, 5, 2):
            for key, value in {
                "shortName": "tu"[name],
                "level": 500 + 100 * level,
                "step": 6 * step,
                "number": member,
            }.items():
                eccodes.codes_set(handle, key, value)
            eccodes.codes_write(handle, file)

    def first_time():
        shutil.rmtree(cache_folder("headers"), ignore_errors=True)
        return wxlens.open_dataset(path)

    (peer, theirs), (first, ours), (second, _) = race(
        lambda: xr.open_dataset(path, engine="cfgrib", backend_kwargs={"indexpath": ""}),
        first_time,
        lambda: wxlens.open_dataset(path),
    )
    assert ours.t.size == theirs.t.size == 1000 * 360 * 181
    yield Row(f"Opening 2,000 GRIB messages of {what}", "cfgrib", peer, first, 2)
    yield Row("Opening them again", "wxlens' first opening", first, second, 10)


def regridding():
    fields = simulated(40, 1)[1]
    target = RegularGrid.of_step(1.5)
    onto = xr.Dataset(coords={"lat": target.lats, "lon": target.lons})

    def own():
        weights.cache_clear()
        return weights(RegularGrid(fields.lat, fields.lon), target)(fields.values.reshape(40, 1, -1))

    def peer(data):
        return data.regrid.conservative(onto, latitude_coord="lat").values

    # The peer is given the cores in whichever way suits it best.
    (plain, expected), (dask, _), (threads, _), (own_time, values) = race(
        lambda: peer(fields),
        lambda: peer(fields.chunk(time=5)),
        lambda: on_all_cores(lambda first: peer(fields[first : first + 20]), (0, 20)),
        own,
    )
    np.testing.assert_allclose(values.reshape(expected.shape)[:, 1:-1], expected[:, 1:-1], atol=0.02)
    yield Row(
        "Regridding 40 fields, 0.25° to 1.5°, weights included", "xarray-regrid", min(plain, dask, threads), own_time, 8
    )


def stations(starts, members):
    """A table is also checked for units, fill values and duplicates, which the peer does not do."""
    forecast, truth = simulated(starts, members)
    random = np.random.default_rng(1)
    lat, lon = np.degrees(np.arcsin(random.uniform(-1, 1, 10_000))), random.uniform(0, 359.75, 10_000)
    sites = {"lat": xr.DataArray(lat, dims="station"), "lon": xr.DataArray(lon, dims="station")}
    observed = truth.interp(sites).astype(np.float32)
    table = observed.rename("value").to_dataframe().reset_index().assign(variable="t2m")
    table = table.astype({"station": str}).astype({"station": "category", "variable": "category"})
    share = max(1, starts // 8)

    def peer(sites, values):
        def errors(first):
            at_sites = forecast[first : first + share, 0].interp(sites).values
            error = (at_sites.mean(axis=1) if members > 1 else at_sites) - values[first : first + share]
            return error.mean(), np.abs(error).mean(), (error**2).mean()

        return np.mean(on_all_cores(errors, range(0, starts, share)), axis=0) ** np.array([1, 1, 0.5])

    def peer_on_table():
        wide = table.pivot(index="time", columns="station", values="value")
        places = table.drop_duplicates("station").set_index("station").loc[wide.columns]
        return peer({axis: xr.DataArray(places[axis].values, dims="station") for axis in sites}, wide.to_numpy())

    for form, theirs, ours in (
        ("an array", partial(peer, sites, observed.values), observed),
        (f"a table of {len(table):,} rows", peer_on_table, table),
    ):
        own = partial(wxlens.score, forecast, ours, metrics=THREE)
        (peer_time, expected), (time, results) = race(theirs, own, repeats=5)
        np.testing.assert_allclose(values_of(results, *THREE), expected, rtol=1e-4, atol=1e-5)
        work = f"Three scores at 10,000 stations in {form}, {starts} starts × {members}"
        yield Row(work, "xarray's interp + NumPy", peer_time, time, 5)


def measure(scratch):
    yield from opening(scratch, 10, "10 members")
    yield from opening(scratch, 1, "one forecast")
    yield from regridding()
    yield from stations(4, 31)
    yield from stations(40, 1)

"""Simulated inputs of other sizes and forms than those that wxlens was tuned on."""

from dataclasses import dataclass, replace

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

import wxlens
from harness import DAY, START, area_weights, on_all_cores, write_grib

UNITS = {"t2m": "K", "u10": "m/s", "v10": "m/s", "tp": "mm"}


def fields(coords, rows, seed, dtype="f4", names=tuple(UNITS)):
    """Noise on a global grid of `rows` latitudes."""
    coords = coords | {"lat": np.linspace(90, -90, rows), "lon": np.linspace(0, 360, 2 * (rows - 1), endpoint=False)}
    noise = np.random.default_rng(seed).standard_normal([len(own) for own in coords.values()], dtype)
    values = {"t2m": lambda: 280 + 3 * noise, "u10": lambda: noise, "v10": lambda: noise, "tp": lambda: noise.clip(0)}
    attrs = {name: {"units": UNITS[name]} | ({"accumulation": "24h"} if name == "tp" else {}) for name in names}
    return xr.Dataset({name: (tuple(coords), values[name](), attrs[name]) for name in names}, coords)


@dataclass(frozen=True)
class Case:
    forecast: xr.Dataset
    truth: xr.Dataset
    history: xr.Dataset | None = None
    regions: tuple = ("global",)

    @classmethod
    def simulated(cls, starts, members, rows, leads=1, awkward=False):
        """An awkward one is float64, with latitude last, gaps in truth and members, and 40 regions that overlap."""
        axes = {"init_time": START + DAY * np.arange(starts), "lead_time": DAY * np.arange(1, leads + 1)}
        dtype, days = "f8" if awkward else "f4", START + DAY * np.arange(1, starts + leads)
        forecast, truth = fields(axes | {"member": np.arange(members)}, rows, 0, dtype), fields({"time": days}, rows, 1)
        case = cls(forecast, truth, fields({"time": START - DAY * np.arange(365, 335, -1)}, rows, 2))
        if not awkward:
            return case
        random = np.random.default_rng(3)
        forecast, truth = (
            data.where(random.random(data.t2m.shape, "f4") > share).transpose(..., "lat").map(contiguous)
            for data, share in ((forecast, 0.02), (truth, 0.2))
        )
        corners = zip(random.integers(-90, 40, 39).tolist(), random.integers(360, size=39).tolist(), strict=True)
        boxes = [
            {"name": f"box{at}", "lat": [lat, lat + 50], "lon": [lon, (lon + 100) % 360]}
            for at, (lat, lon) in enumerate(corners)
        ]
        return replace(case, forecast=forecast, truth=truth, regions=("global", *boxes))

    @classmethod
    def free_run(cls, years, members, rows):
        days = {"time": START + DAY * np.arange(365 * years)}
        late = {"time": days["time"][-365 * years // 2 :], "member": np.arange(members)}
        return cls(fields(late, rows, 0, names=["t2m"]), fields(days, rows, 1, names=["t2m"]))

    @property
    def values(self):
        return self.forecast.t2m.size

    def without_gaps(self):
        usual = {"t2m": 280, "u10": 0, "v10": 0, "tp": 0}
        return replace(self, forecast=self.forecast.fillna(usual), truth=self.truth.fillna(usual))

    def score(self, metric, **options):
        forecasts = {"A": {"source": self.forecast, "training_years": "2024-2028"}}
        if "skill" in metric:
            forecasts, options = forecasts | {"B": self.forecast}, options | {"baseline": "B"}
        options = {"regions": self.regions, "climatology": self.history} | options
        return wxlens.score(forecasts, self.truth, metrics=[metric], **options)

    def by_start(self, peer):
        weights = area_weights(self.truth.lat.values)
        pairs = zip(self.forecast.t2m.isel(lead_time=0), self.truth.t2m, strict=True)
        return on_all_cores(lambda pair: peer(*pair, weights), list(pairs))


def contiguous(array):
    return array.copy(data=np.ascontiguousarray(array))


def stored_forms(case, folder):
    """The forecast's temperature in each gridded format."""
    folder.mkdir()
    forecast, compressed = case.forecast[["t2m"]], {"zlib": True, "complevel": 1}
    case.truth[["t2m"]].to_netcdf(folder / "truth.nc")
    forecast.to_netcdf(folder / "plain.nc")
    forecast.to_netcdf(folder / "zlib.nc", encoding={"t2m": compressed})
    forecast.to_netcdf(folder / "3.nc", format="NETCDF3_64BIT")
    forecast.to_zarr(folder / "fields.zarr", encoding={"t2m": {"chunks": (1, 1, 1, *forecast.t2m.shape[-2:])}})
    forecast.to_zarr(folder / "tiles.zarr", encoding={"t2m": {"chunks": (*forecast.t2m.shape[:3], 50, 50)}})
    for start, time in enumerate(forecast.init_time.values):
        write_grib(folder / f"{start}.grib2", forecast.t2m.values[start, 0], time, 24)
        for member in forecast.member.values:
            forecast.isel(init_time=[start], member=[member]).to_netcdf(folder / f"split-{start}-{member}.nc")
    names = {
        "netCDF 4": "plain.nc",
        "netCDF 4, compressed": "zlib.nc",
        "netCDF 4, a file for each field": "split-*.nc",
        "netCDF 3": "3.nc",
        "Zarr 3, a chunk for each field": "fields.zarr",
        "Zarr 3, chunked by space": "tiles.zarr",
        "GRIB2": "*.grib2",
    }
    return {form: str(folder / name) for form, name in names.items()}


def observation_files(size, folder):
    """`size` temperatures in each format of observations, a hundred for each time."""
    folder.mkdir()
    random, times = np.random.default_rng(0), pd.date_range("2000-01-01", periods=size // 100, freq="12h")
    places = pd.DataFrame({"station": np.arange(100), "lat": np.linspace(-60, 60, 100), "lon": np.arange(100) * 1.5})
    table = pd.DataFrame({"time": times}).merge(places, how="cross")
    table = table.assign(variable="t2m", value=random.normal(280, 5, size).round(1))
    table.to_parquet(folder / "table.parquet")
    table.to_csv(folder / "table.csv", index=False)
    with (folder / "table.bufr").open("wb") as bufr, (folder / "table.txt").open("w") as igra:
        for time, values in zip(times, table.value.to_numpy().reshape(-1, 100), strict=True):
            write_bufr(bufr, time, places, values)
            igra.write(f"#XXM00000001 {time:%Y %m %d %H} 9999  100 ncdc-gts ncdc-gts  450000   100000\n")
            for pressure, tenths in zip(range(100_000, 0, -1000), (10 * values - 3000).astype(int), strict=True):
                igra.write(f"20 -9999 {pressure:6d} -9999 {tenths:5d} -9999 -9999 -9999 -9999 \n")
    names = {"Parquet": "table.parquet", "CSV": "table.csv", "BUFR": "table.bufr", "IGRA2": "table.txt"}
    return {form: str(folder / name) for form, name in names.items()}


def write_bufr(file, time, places, values):
    handle = eccodes.codes_bufr_new_from_samples("BUFR4")
    for key, value in {"numberOfSubsets": len(values), "compressedData": 1, "dataCategory": 0}.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_array(handle, "unexpandedDescriptors", [1001, 1002, *range(4001, 4006), 5001, 6001, 12101])
    clock = {key: [getattr(time, key)] for key in ("year", "month", "day", "hour", "minute")}
    where = {"blockNumber": [1], "stationNumber": places.station, "latitude": places.lat, "longitude": places.lon}
    for key, column in (clock | where | {"airTemperature": values}).items():
        eccodes.codes_set_array(handle, key, np.asarray(column))
    eccodes.codes_set(handle, "pack", 1)
    eccodes.codes_write(handle, file)
    eccodes.codes_release(handle)

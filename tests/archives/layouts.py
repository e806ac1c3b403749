"""Simulated files in the archives' formats. Their values tell which variable, start, lead and member they are."""

import functools
import json
import re

import eccodes
import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
import zarr

from gribs import encode

LAT, LON = np.linspace(60, -60, 5), np.arange(8) * 45.0
HOUR = pd.Timedelta(hours=1)
APCP = 228228
"""Rain in kg/m², which ecCodes calls `tp` as it does that in metres."""
NCEP = {
    "2t": "TMP:2 m above ground",
    "prmsl": "PRMSL:mean sea level",
    "sp": "PRES:surface",
    "orog": "HGT:surface",
    APCP: "APCP:surface",
    "gh": "HGT",
    "t": "TMP",
    "q": "SPFH",
    "r": "RH",
}


def temperature(start, lead, member=0):
    """Rises with the valid day's hour, the lead and the member."""
    return 270 + (pd.Timestamp(start) + lead * HOUR).hour / 4 + lead / 100 + member / 10


@functools.cache
def _template(name, level, is_total, lat, lon):
    keys = {"typeOfLevel": "isobaricInhPa", "level": level} if level else {}
    return encode(0, name, since=0 if is_total else None, lat=np.array(lat), lon=np.array(lon), **keys)


def message(name, level, values, start, lead, since=None, lat=LAT, lon=LON):
    """Naming a parameter is slow, so each is set once."""
    handle = eccodes.codes_new_from_message(_template(name, level, since is not None, tuple(lat), tuple(lon)))
    eccodes.codes_set(handle, "dataDate", int(f"{start:%Y%m%d}"))
    eccodes.codes_set(handle, "dataTime", 100 * start.hour)
    eccodes.codes_set(handle, "stepRange", str(lead) if since is None else f"{since}-{lead}")
    eccodes.codes_set(handle, "bitsPerValue", 24)
    eccodes.codes_set_values(handle, np.broadcast_to(values, (len(lat), len(lon))).astype(float).ravel())
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


def ncep_file(key, start, lead, fields, **grid):
    """`fields` are (name, level, values) and, for rain, the lead since which it is summed."""
    content, lines = b"", []
    for number, (name, level, values, *since) in enumerate(fields, 1):
        step = f"{since[0]}-{lead} hour acc fcst" if since else f"{lead} hour fcst" if lead else "anl"
        lines.append(
            f"{number}:{len(content)}:d={start:%Y%m%d%H}:{NCEP[name]}{f':{level} mb' if level else ''}:{step}:\n"
        )
        content += message(name, level, values, start, lead, *since, **grid)
    return {key: content, f"{key}.idx": "".join(lines).encode()}


def ecmwf_file(key, start, lead, members, fields):
    """`members` are (type, number), and `fields` gives those of a number."""
    content, lines = b"", []
    for kind, number in members:
        for name, level, values, *since in fields(number):
            own = message(name, level, values, start, lead, *since)
            row = {
                "type": kind,
                "step": str(lead),
                "param": "tp" if since else name,
                "levtype": "pl" if level else "sfc",
            }
            row |= ({"levelist": str(level)} if level else {}) | ({"number": str(number)} if kind == "pf" else {})
            lines.append(json.dumps(row | {"_offset": len(content), "_length": len(own)}) + "\n")
            content += own
    return {key: content, key.removesuffix(".grib2") + ".index": "".join(lines).encode()}


def maker(pattern, make):
    """Makes the files whose keys match when they, or their indexes, are asked for."""

    def of_key(key):
        key = re.sub(r"\.index$", ".grib2", key.removesuffix(".idx"))
        if match := re.fullmatch(pattern, key):
            found = match.groupdict()
            start = pd.Timestamp(f"{found['day']}T{found['hour']}")
            return make(key, start, int(found.get("lead", 0)), int(found.get("member", 0)))
        return None

    return of_key


def usual_ncep(key, start, lead, member):
    """It rains 1 mm an hour. The running total comes first, and 2 hPa before 2 m, to catch a loose match."""
    rain = [(APCP, None, lead, 0), (APCP, None, (lead - 1) % 6 + 1, (lead - 1) // 6 * 6)] if lead else []
    fields = [("t", 2, 250), ("gh", 500, 5500 + member), ("2t", None, temperature(start, lead, member))]
    return ncep_file(key, start, lead, fields + (rain or [("orog", None, 100)]))


GFS = r"noaa-gfs-bdp-pds/(gfs|gdas)\.(?P<day>\d{8})/(?P<hour>\d\d)/atmos/\1\.t(?P=hour)z\.pgrb2\.0p25\.f(?P<lead>\d{3})"


def gefs(folder, name):
    return (
        rf"noaa-gefs-pds/gefs\.(?P<day>\d{{8}})/(?P<hour>\d\d)/atmos/{folder}/"
        rf"ge(c(?=00)|p(?!00))(?P<member>[0-2]\d|30)\.t(?P=hour)z\.{name}\.f(?P<lead>\d{{3}})"
    )


MLGEFS = (
    r"noaa-nws-graphcastgfs-pds/EAGLE_ensemble/pmlgefs\.(?P<day>\d{8})/(?P<hour>\d\d)/"
    r"forecasts_13_levels_(?P<label>c00|p\d\d)_model_(?P<member>0|[1-9]\d?)/"
    r"pmlgefs(?P=label)\.t(?P=hour)z\.pgrb2\.0p25\.f(?P<lead>(?!000)\d{3})"
)


def aiwp_key(model, start):
    return f"noaa-oar-mlwp-data/{model}/{start:%Y/%m%d}/{model}_{start:%Y%m%d%H}_f000_f240_06.nc"


def aiwp_file(path, start, variables, lat=LAT, lon=LON, steps=41):
    """`variables` gives each one's unit and its values `[time, ...]`. A chunk is one horizontal field."""
    with netCDF4.Dataset(path, "w") as file:
        seconds = start.timestamp() + 6 * 3600 * np.arange(steps)
        for name, values in {"time": seconds, "level": [850, 500], "latitude": lat, "longitude": lon}.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "i4" if name in ("time", "level") else "f4", name)[:] = values
        file["time"].units, file["level"].units = "seconds since 1970-1-1", "hPa"
        for name, (units, values) in variables.items():
            dims = ("time", *["level"] * (np.ndim(values) == 4), "latitude", "longitude")
            chunk = (*[1] * (len(dims) - 2), len(lat), len(lon))
            variable = file.createVariable(name, "f4", dims, zlib=True, complevel=1, chunksizes=chunk)
            variable[:] = np.broadcast_to(values, variable.shape)
            variable.setncatts({"units": units} if units else {})
    return path.read_bytes()


def zarr_objects(dataset, chunks):
    """By key, as Google's stores are written: Zarr 2, consolidated, Blosc. `chunks` cuts those dimensions alone."""
    encoding = {
        name: {"chunks": [chunks.get(dim, size) for dim, size in array.sizes.items()]}
        for name, array in dataset.data_vars.items()
    }
    dataset.to_zarr(zarr.storage.MemoryStore(stored := {}), zarr_format=2, consolidated=True, encoding=encoding)
    return {key: buffer.to_bytes() for key, buffer in stored.items()}


ARCO = "gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3"


def arco_objects(times, variables, lat=LAT, lon=LON, hours_per_chunk=1, **attrs):
    """`variables` gives each one's unit and its values `[time, lat, lon]`."""
    dims, shape = ("time", "latitude", "longitude"), (len(times), len(lat), len(lon))
    arrays = {
        name: (dims, np.broadcast_to(values, shape).astype("f4"), {"units": units})
        for name, (units, values) in variables.items()
    }
    return zarr_objects(
        xr.Dataset(arrays, dict(zip(dims, (times, lat, lon), strict=True)), attrs), {"time": hours_per_chunk}
    )

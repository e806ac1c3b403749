"""GRIB and netCDF files at a URL, of which only the wanted fields and the headers are fetched."""

import eccodes
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from archives.layouts import ncep_file
from gribs import encode
from wxlens.data.readers.grib import values_of
from wxlens.data.remote.grib import open_grib
from wxlens.data.remote.netcdf import open_netcdf
from wxlens.data.remote.objects import RemoteFile

LAT, LON = np.linspace(-60, 60, 81), np.arange(180) * 2.0
START = pd.Timestamp("2024-01-01")
NOISE = np.random.default_rng(0).normal(280, 2, (40, len(LAT), len(LON))).astype("f4")
CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def first_edition(values, step=0, **more):
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
    keys = {"Nj": len(values), "Ni": len(values[0]), "jScansPositively": 1, "ijDirectionIncrementGiven": 0}
    keys |= {"latitudeOfFirstGridPointInDegrees": -60, "latitudeOfLastGridPointInDegrees": 60}
    keys |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 358}
    keys |= {"paramId": 167, "step": step, "bitsPerValue": 24, "missingValue": 1e20}
    for key, value in (keys | {"bitmapPresent": int(np.isnan(values).any())} | more).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.nan_to_num(values.astype(float), nan=1e20).ravel())
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def second_edition(values, step=0):
    return encode(values, step=step, lat=LAT, lon=LON)


def series(fields=NOISE):
    coords = {"time": pd.date_range(START, periods=len(fields), freq="D"), "lat": LAT, "lon": LON}
    return xr.DataArray(fields, coords, attrs={"units": "K"}).to_dataset(name="t2m")


def field(source, at):
    return wxlens.open_dataset(source).t2m.squeeze()[at].values


@pytest.mark.parametrize("write", [first_edition, second_edition])
@pytest.mark.parametrize("between", [b"", b"\r\r\nHTXA50 ECMF 010000\r\r\n"])
def test_grib_without_an_index_costs_its_headers_once_and_the_field(mirror, write, between):
    """The gaps give each message a bitmap and another length."""
    fields = np.where(np.arange(len(LON)) < np.arange(40)[:, None, None], np.nan, NOISE)
    content = mirror.objects["b/f"] = b"".join(between + write(own, 6 * at) for at, own in enumerate(fields))
    np.testing.assert_allclose(field("s3://b/f", 27), fields[27], atol=1e-4)
    assert mirror.bytes_sent() < len(content) / 8
    mirror.seen.clear()
    np.testing.assert_allclose(field("s3://b/f", 28), fields[28], atol=1e-4)
    assert len(mirror.seen) == 2
    mirror.objects["b/f"] = b"".join(write(own, 6 * at) for at, own in enumerate(NOISE[::-1]))
    np.testing.assert_allclose(field("s3://b/f", 28), NOISE[11], atol=1e-4)


@pytest.mark.parametrize("indexed", [False, True])
def test_headers_are_fetched_side_by_side_by_an_index_or_their_even_spacing(mirror, indexed):
    levels = [("t", 100 + at, 280 if indexed and at % 2 else own) for at, own in enumerate(NOISE)]
    objects = ncep_file("b/f", START, 0, levels, lat=LAT, lon=LON)
    mirror.objects, mirror.latency = objects if indexed else {"b/f": objects["b/f"]}, 0.1
    assert wxlens.open_dataset("s3://b/f").level.size == 40
    assert mirror.most_waiting >= 8


def test_an_index_of_another_version_changes_nothing(mirror):
    def file(fields):
        return ncep_file("b/f", START, 0, [("t", 100 + at, own) for at, own in enumerate(fields)], lat=LAT, lon=LON)

    mirror.objects = file([280, *NOISE[:2]]) | {"b/f": file(NOISE[:4])["b/f"]}
    np.testing.assert_allclose(wxlens.open_dataset("s3://b/f").t.squeeze().sortby("level"), NOISE[:4], atol=1e-4)


@pytest.mark.parametrize("edition", [1, 2])
def test_fields_that_differ_only_in_start_step_or_member_are_told_apart(tmp_path, edition):
    """GRIB 1 counts the year 2000 into the century before, and takes two bytes for long steps."""
    starts = pd.to_datetime(["1999-12-31T18:00", "2000-02-29T06:30", "2001-01-01T00:00"])
    steps, members = [1, 0, 2, 200, 257, 517], [1, 0, 2, 200]
    values = 200.0 + np.arange(3 * 6 * 4).reshape(3, 6, 4)
    with (tmp_path / "f").open("wb") as file:
        for (start, step, member), value in np.ndenumerate(values):
            keys = {"dataDate": int(f"{starts[start]:%Y%m%d}"), "dataTime": int(f"{starts[start]:%H%M}")}
            if edition == 1:
                keys |= {"marsType": "pf", "number": members[member]}
                file.write(first_edition(np.full((5, 8), value), steps[step], **keys))
            else:
                file.write(encode(value, step=steps[step], member=members[member], **keys))
    found = wxlens.open_dataset(tmp_path / "f").t2m
    found = found.sel(init_time=starts, lead_time=pd.to_timedelta(steps, "h"), member=members)
    np.testing.assert_array_equal(found.mean(["lat", "lon"]), values)


@pytest.mark.parametrize("columns", [1801, 3501])
def test_first_edition_messages_longer_than_their_length_can_state(tmp_path, columns):
    """Three bytes count to 16 MB. From 8 MB on, the top bit may or may not change their meaning."""
    large = np.resize(NOISE, (1801, columns))
    (tmp_path / "f").write_bytes(first_edition(large) + first_edition(large + 1, 6))
    np.testing.assert_allclose(field(tmp_path / "f", 1), large + 1, atol=1e-4)


def test_real_grib_files_give_every_field_that_eccodes_finds(mirror, real_data):
    """Of both editions, with padding, and with winds that share a message."""
    for name in ("formats/gep19.t00z.pgrb2af180", "formats/t_n48.grib", "wrf-stage4/ST4.2010010112.24h"):
        mirror.objects[name] = (real_data / name).read_bytes()
        remote = open_grib(RemoteFile.open(f"{mirror.url}/{name}"))
        with (real_data / name).open("rb") as file:
            eccodes.codes_grib_multi_support_on()
            try:
                handles = list(iter(lambda file=file: eccodes.codes_grib_new_from_file(file), None))
            finally:
                eccodes.codes_grib_multi_support_reset_file(file)
                eccodes.codes_grib_multi_support_off()
        for header, expected in zip(remote.headers, handles, strict=True):
            assert (header.name, header.level) == tuple(
                eccodes.codes_get(expected, key) for key in ("shortName", "level")
            )
            with remote.opened(header) as handle:
                np.testing.assert_array_equal(values_of(handle), values_of(expected))
            eccodes.codes_release(expected)


@pytest.mark.parametrize("write", [first_edition, second_edition])
@pytest.mark.parametrize(
    "damage",
    [
        lambda one: (one * 3)[:-100],
        lambda one: one * 2 + one[:6],
        lambda one: one + one[:-100] + one,
        lambda one: one + one[:-4] + bytes(4) + one,
        lambda one: one + one[:8] + bytes(len(one) - 12) + one[-4:],
    ],
)
def test_damaged_grib_is_an_error_here_and_there(mirror, tmp_path, write, damage):
    (tmp_path / "f").write_bytes(content := damage(write(NOISE[0])))
    mirror.objects["b/f"] = content
    for source in ("s3://b/f", tmp_path / "f"):
        with pytest.raises(wxlens.InputError, match="f is damaged"):
            wxlens.open_dataset(source)


@pytest.mark.parametrize(("fault", "message"), [(404, "has changed"), (500, "3 tries"), ("short", "broke off")])
@pytest.mark.parametrize("kind", ["grib", "netcdf"])
def test_a_read_that_fails_is_an_error_and_is_not_remembered(mirror, kind, fault, message):
    if kind == "grib":
        mirror.objects["b/f"] = b"".join(second_edition(own, 6 * at) for at, own in enumerate(NOISE))
    else:
        mirror.objects["b/f"] = bytes(series().to_netcdf(engine="scipy", unlimited_dims="time"))
    mirror.fault = lambda key: fault if len(mirror.seen) > 6 else None
    with pytest.raises(wxlens.InputError, match=message):
        field("s3://b/f", 39)
    mirror.fault = lambda key: None
    np.testing.assert_allclose(field("s3://b/f", 39), NOISE[39], atol=1e-4)


@pytest.mark.parametrize("kind", [*CLASSIC, "NETCDF4"])
@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_a_netcdf_field_costs_its_own_bytes_and_the_header(mirror, tmp_path, kind, unlimited):
    series().to_netcdf(tmp_path / "f", format=kind, engine="netcdf4", unlimited_dims=unlimited)
    mirror.objects["b/f"] = (tmp_path / "f").read_bytes()
    np.testing.assert_array_equal(field("s3://b/f", 27), NOISE[27])
    assert mirror.bytes_sent() < NOISE.nbytes / 10


@pytest.mark.parametrize("kind", CLASSIC)
@pytest.mark.parametrize("growing", [["odd"], ["odd", "text", "wide"]])
def test_netcdf_3_is_read_as_its_library_reads_it(mirror, tmp_path, kind, growing):
    """Records are padded, unless they hold one variable."""
    with netCDF4.Dataset(tmp_path / "f", "w", format=kind) as file:
        for name, size in {"t": None, "x": 3, "y": 1100}.items():
            file.createDimension(name, size)
        file.setncatts({"title": "Zürich", "empty": "", "range": np.array([1, 2, 3], "i2")})
        shapes = {"odd": ("i2", "tx"), "text": ("S1", "tx"), "wide": ("f8", "txy")}
        for name, (dtype, dims) in (
            {name: shapes[name] for name in growing} | {"fixed": ("i1", "xy"), "one": ("f4", "")}
        ).items():
            shape = [{"t": 7, "x": 3, "y": 1100}[dim] for dim in dims]
            values = (np.arange(np.prod(shape, dtype=int)) % 97 + 1).reshape(shape).astype(dtype)
            file.createVariable(name, dtype, tuple(dims))[...] = values
            file[name].factor = np.float32(0.5)
    mirror.objects["f"] = (tmp_path / "f").read_bytes()
    found = open_netcdf(RemoteFile.open(f"{mirror.url}/f"))
    expected = xr.load_dataset(tmp_path / "f", engine="netcdf4", decode_cf=False)
    part = {"t": slice(1, None, 2), "x": 2, "y": slice(5, 900, 7)}
    xr.testing.assert_identical(found.isel(part), expected.isel(part))
    xr.testing.assert_identical(found, expected)


@pytest.mark.parametrize("kind", CLASSIC)
@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_netcdf_3_that_lacks_its_last_value_is_an_error_here_and_there(mirror, tmp_path, kind, unlimited):
    series(NOISE[:2]).to_netcdf(path := tmp_path / "f", format=kind, engine="netcdf4", unlimited_dims=unlimited)
    path.write_bytes(path.read_bytes()[:-4])
    mirror.objects["b/f"] = path.read_bytes()
    for source in ("s3://b/f", path):
        with pytest.raises(wxlens.InputError, match="shorter than its header says"):
            wxlens.open_dataset(source)


def test_real_netcdf_files_read_in_parts_as_they_do_from_disk(mirror, real_data):
    paths = sorted((real_data / "formats").glob("*.nc"))
    assert {path.read_bytes()[:3] for path in paths} == {b"CDF", b"\x89HD"}
    for path in paths:
        mirror.objects[path.name] = path.read_bytes()
        stored = xr.load_dataset(path, engine="netcdf4", decode_cf=False)
        xr.testing.assert_identical(open_netcdf(RemoteFile.open(f"{mirror.url}/{path.name}")), stored)

"""Large deflated netCDF variables are read by chunk, and must give what the netCDF library gives."""

import netCDF4
import numpy as np
import pytest

import wxlens
from synthetic import truth
from wxlens.data.readers import hdf5_chunks, netcdf_file

SHAPE = (7, 9, 12)


@pytest.fixture
def placed(monkeypatch):
    """The chunks that were read in that way. Every size counts as large."""
    seen, place = [], hdf5_chunks.Hdf5Chunks._place
    monkeypatch.setattr(netcdf_file, "_LEAST_BYTES", 0)
    monkeypatch.setattr(netcdf_file, "_LEAST_CHUNK_BYTES", 0)
    monkeypatch.setattr(hdf5_chunks.Hdf5Chunks, "_place", lambda *given: (seen.append(given[1]), place(*given)))
    return seen


def written(path, rows, seed=0, unlimited=(), **options):
    """Only these rows are written. Gives the library's values, from south to north."""
    axes = truth(np.zeros(SHAPE), lat=np.linspace(-80, 80, SHAPE[1])).drop_vars("t2m")
    axes.to_netcdf(path, unlimited_dims=unlimited)
    with netCDF4.Dataset(path, "a") as file:
        t2m = file.createVariable("t2m", dimensions=("time", "lat", "lon"), zlib=True, fill_value=-9999, **options)
        t2m.setncatts({"units": "K"} | ({"scale_factor": 0.01, "add_offset": 280.0} if t2m.dtype.kind == "i" else {}))
        t2m[rows] = np.random.default_rng(seed).normal(280, 5, SHAPE)[rows]
    with netCDF4.Dataset(path) as file:
        return file["t2m"][:].filled(np.nan)


@pytest.mark.parametrize("seed", range(8))
def test_any_layout_gives_the_librarys_values(tmp_path, placed, seed):
    random = np.random.default_rng(seed)
    endian = ("little", "big")[seed % 2]
    expected = written(
        tmp_path / "a.nc",
        [0, 1, 6],
        seed,
        unlimited=["time"] * (seed // 4),
        datatype=np.dtype(random.choice(["f4", "f8", "i2"])).newbyteorder(endian),
        endian=endian,
        chunksizes=[random.integers(1, size) for size in SHAPE],
        shuffle=bool(random.integers(2)),
        fletcher32=bool(random.integers(2)),
    )
    np.testing.assert_allclose(wxlens.open_dataset(tmp_path / "a.nc").t2m, expected, rtol=1e-6)
    assert placed


def test_a_variable_that_ends_before_its_unlimited_axis(tmp_path, placed):
    expected = written(tmp_path / "a.nc", [0, 1], unlimited=["time"], datatype="f4")
    np.testing.assert_array_equal(wxlens.open_dataset(tmp_path / "a.nc").t2m, expected)


@pytest.mark.parametrize("checksum", [False, True])
def test_a_damaged_chunk_is_an_error(tmp_path, placed, checksum):
    written(tmp_path / "a.nc", slice(None), datatype="f8", chunksizes=SHAPE, fletcher32=checksum)
    content = bytearray((tmp_path / "a.nc").read_bytes())
    content[-1000:-900] = bytes(100)
    (tmp_path / "a.nc").write_bytes(content)
    with pytest.raises(wxlens.InputError, match="damaged"):
        wxlens.open_dataset(tmp_path / "a.nc").load()
    assert placed

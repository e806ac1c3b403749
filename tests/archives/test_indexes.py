"""The index parsers, on real index files. Expected values are read off their lines."""

import pytest

from wxlens import InputError
from wxlens.data import HOUR
from wxlens.data.remote.indexes import Index, index_address, parse_index


@pytest.fixture
def index(real_data):
    return lambda name: Index(parse_index((real_data / "indexes" / name).read_bytes(), name))


def test_every_index_tiles_its_file(real_data, index):
    paths = sorted((real_data / "indexes").iterdir())
    assert len(paths) == 7
    for path in paths:
        parsed = index(path.name)
        assert len(parsed.records) == len(path.read_text().splitlines())
        assert [each.start for each in parsed.records] == [0] + [each.stop for each in parsed.records[:-1]]
        assert all(len(records) == 1 for name, records in parsed.by_name.items() if name != "tp")


def test_gfs(index):
    found = index("gfs.t00z.pgrb2.0p25.f007.idx").by_name
    assert found["t2m"][0][1:4] == ("TMP", 418201888, 418725309)
    assert found["t2hPa"][0].start < found["t100"][0].start == 175400071
    starts = {"msl": 0, "sp": 409856805, "orog": 410705050, "skt": 411197493, "q2": 418725309, "d2m": 419959990}
    starts |= {"u10": 422898981, "u100": 497993509, "u100hPa": 180357650, "tcwv": 438643368, "lsm": 530243484}
    assert {name: found[name][0].start for name in starts} == starts
    assert [(each.start, each.window) for each in found["tp"]] == [
        (428200066, (6 * HOUR, 7 * HOUR)),
        (428448703, (0, 7 * HOUR)),
    ]
    assert "tp" not in index("gfs.t00z.pgrb2.0p25.f000.idx").by_name


def test_gefs(index):
    control = index("gec00.t00z.pgrb2a.0p50.f432.idx").by_name
    assert control["z500"][0] == ("z500", "HGT", 4900916, 5106326, None, "0", None)
    assert control["msl"][0][2:4] == (14503753, None)
    assert control["tp"][0].window == (426 * HOUR, 432 * HOUR)
    member = index("gep01.t00z.pgrb2s.0p25.f015.idx").by_name
    assert set(member) == {"sp", "t2m", "d2m", "r2", "u10", "v10", "tp", "tcwv", "msl"}
    assert member["msl"][0][1:] == ("PRMSL", 17007489, None, None, "1", None)
    assert {"t950", "q850"} <= set(index("gec00.t00z.pgrb2b.0p50.f003.idx").by_name)


def test_aifs(index):
    found = index("aifs_single_20250301_00z_6h.index").by_name
    assert found["z400"][0] == ("z400", "z", 2750759, 2750759 + 951315, None, "", None)
    surface = {"t2m", "d2m", "u10", "v10", "u100", "v100", "msl", "sp", "skt", "tp"}
    assert surface <= set(found)
    assert len(found) == len(surface) + 6 * 13


def test_shared_messages_days_and_statistics():
    lines = (
        "1.1:0:d=2025080100:UGRD:850 mb:1 day fcst:",
        "1.2:0:d=2025080100:VGRD:850 mb:1 day fcst:",
        "2:70:d=2025080100:APCP:surface:0-1 day acc fcst:",
        "3:80:d=2025080100:TMP:2 m above ground:1 day fcst:ens std dev",
        "4:90:d=2025080100:TMP:2 m above ground:18-24 hour ave fcst:",
    )
    records = parse_index("\r\n".join(lines).encode(), "")
    assert [(each.name, each.stop, each.part) for each in records] == [
        ("u850", 70, 0),
        ("v850", 70, 1),
        ("tp", 80, None),
        (None, 90, None),
        (None, None, None),
    ]
    assert records[2].window == (0, 24 * HOUR)


@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfe", b"1:0:d=20250801", b'{"param": "z", "_off', b"{}", b"1:9:d:A:b:c:\n2:5:d:A:b:c:"]
)
def test_damage_is_refused(content):
    with pytest.raises(InputError, match=r"x\.idx is damaged"):
        parse_index(content, "x.idx")


def test_where_indexes_lie():
    assert index_address("http://a/b.grib2?c", ".index") == "http://a/b.index?c"
    assert index_address("http://a/b.grib2?c", ".idx") == "http://a/b.grib2.idx?c"

"""Tables as people save them give the right values, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from wxlens.data.errors import InputError
from wxlens.data.observations import observations_from_frame, read_observations
from wxlens.data.options import Description


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "obs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_observations([tmp_path / "obs.csv"], Description(**options))

    return read


def one_site(header, *rows):
    """A table of one place, hour by hour."""
    lines = [f"2024-02-01T{hour:02}:00;50.5;-3.5;{row}" for hour, row in enumerate(rows)]
    return "\n".join([f"time;lat;lon;{header}", *lines])


def at_times(header, *rows):
    return "\n".join([f"{header};lat;lon;t2m", *(f"{row};50.5;3.5;280.5" for row in rows)])


def respelled(rng, truth):
    """`truth` is a wide table in canonical units. Every choice here leaves its meaning alone."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    separator = pick(",", ";", "\t", "|")
    decimal = pick(".", ",")
    units, scale, offset = pick(("K", 1, 0), ("°C", 1, -273.15), ("degF", 1.8, -459.67))
    pressure_units, per_pascal = pick(("Pa", 1), ("hPa", 0.01), ("mb", 0.01))

    def numbers(values):
        missing, spelling = pick("", "NaN", "M", "-9999"), pick("{:.6f}", "{:,.6f}", "{:.9e}")
        marks = str.maketrans(".,", ",.") if decimal == "," else {}
        return [missing if np.isnan(value) else spelling.format(value).translate(marks) for value in values]

    time = truth.time.dt
    columns = pick(
        {"time": time.strftime(pick("%Y-%m-%dT%H:%M:%SZ", "%Y%m%d%H%M", "%d.%m.%Y %H:%M", "%d %b %Y %Hh%M"))},
        {"timestamp": time.strftime(pick("%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M", "%B %d, %Y %H:%M"))},
        {"valid time": time.tz_localize("UTC").dt.tz_convert("Asia/Kolkata").astype(str)},
        {"date": time.strftime("%Y/%m/%d"), pick("time", "hour"): time.strftime(pick("%H:%M", "%H%M"))},
        {part: getattr(time, part) for part in ("year", "month", "day", "hour", "minute")},
    ) | {
        pick("station", "station id", "site"): truth.station,
        pick("lat", "latitude"): numbers(truth.lat),
        pick("lon", "longitude"): numbers(truth.lon % 360 if pick(True, False) else truth.lon),
        "remarks": "fine, dry; calm",
    }
    variables = {
        (pick("t2m", "temperature", "2t"), units): numbers(truth.t2m * scale + offset),
        (pick("msl", "sea level pressure"), pressure_units): numbers(truth.msl * per_pascal),
    }
    if pick("long", "wide") == "long":
        parts = [columns | {"variable": n, "units": u, "value": cells} for (n, u), cells in variables.items()]
    else:
        label = pick("{} ({})", "{} [{}]", "{}({})")
        parts = [columns | {label.format(*key): cells for key, cells in variables.items()}]
    frame = pd.concat(map(pd.DataFrame, parts))
    frame = frame.iloc[rng.permutation(len(frame)), rng.permutation(frame.shape[1])]
    rows = [
        list(map(pick(str, str.upper, str.title, " {} ".format), frame.columns)),
        *frame.to_numpy().tolist(),
    ]
    rows.insert(rng.integers(1, len(rows)), pick([], [""] * frame.shape[1], rows[-1], rows[0]))
    text = io.StringIO()
    text.write(pick("", "\ufeff") + pick("", "Station temperature, by time and date\n\n", "# exported\n"))
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=pick("\n", "\r\n")).writerows(rows)
    return pick(bytes, gzip.compress)(text.getvalue().encode())


@pytest.mark.parametrize("seed", range(40))
def test_respelling_a_table_leaves_it_unchanged(read, seed):
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(
        {
            "time": pd.date_range("2024-02-09", periods=12, freq="750min"),
            "station": ["00123", "NA", "Zürich 2"] * 4,
            "lat": [50.125, -33.5, 0.25] * 4,
            "lon": [-3.5, 151.25, 0.0] * 4,
            "t2m": np.where(np.arange(12) == 5, np.nan, rng.uniform(250, 310, 12).round(2)),
            "msl": rng.uniform(96_000, 104_000, 12).round(),
        }
    )
    expected = truth.assign(lon=truth.lon % 360).melt(["time", "station", "lat", "lon"]).dropna()
    table = read(respelled(rng, truth)).table[expected.columns].astype(expected.dtypes)
    expected, table = (each.sort_values(["time", "variable"], ignore_index=True) for each in (expected, table))
    pd.testing.assert_frame_equal(table, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (one_site("temp", 280, 290), {}, {"t2m": [280, 290]}),
        (one_site("temp", 86, 95), {}, {"t2m": [303.15, 308.15]}),
        (one_site("temp_c;SLP", "10;1013,2"), {}, {"t2m": [283.15], "msl": [101320]}),
        (one_site("rh", 0.5, 0.9), {}, {"r2": [50, 90]}),
        (one_site("TT", 50), {"rename": {"tt": "t2m"}, "units": {"t2m": "F"}}, {"t2m": [283.15]}),
        (one_site("temp (K)", 10), {"units": {"temp": "degC"}}, {"t2m": [283.15]}),
        (one_site("t2m", 280, "x", 300), {"missing": ["x", 300]}, {"t2m": [280]}),
        (one_site("t2m (C)", 10, -99.9, -9999, 999.9), {}, {"t2m": [283.15]}),
        (one_site("u10 (m/s);tp (mm)", "1;2", "-999;999.9"), {}, {"u10": [1], "tp": [2]}),
        (one_site("msl (hPa)", 999.9, 9999.9), {}, {"msl": [99990]}),
        (one_site("t2m", 280, 281, 5, 282, 283), {}, {"t2m": [280, 281, 282, 283]}),
        (one_site("RAIN (IN)", 1, "T"), {}, {"tp": [25.4, 0]}),
        (one_site("rain (mm/h)", 2), {"accumulation": "30min"}, {"tp": [1]}),
        (
            one_site("WSPD (KM/H);WDIR", "36;270", "0;", "18;VRB"),
            {},
            {"ws10": [10, 0, 5], "u10": [10, 0], "v10": [0, 0]},
        ),
        (one_site("variable;value", "u10;3", "tp;2", "cloud;8"), {}, {"u10": [3], "tp": [2]}),
        (one_site("t2m;t10;w1", "280;5;6"), {}, {"t2m": [280]}),
        (one_site("t2m;t80;t850", "280;279;260"), {}, {"t2m": [280], "t": [260]}),
        (one_site("variable;value", "t80;279", "t80hPa;210"), {}, {"t": [210]}),
        (one_site("ws100 (m/s);wd100;ws120 (m/s)", "10;270;11"), {}, {"ws100": [10], "u100": [10], "v100": [0]}),
        (one_site("temp;pressure", "280;1013.2"), {}, {"t2m": [280]}),
        ("time,lat,lon,temp\nUTC,deg,deg,°C\n2024-02-01,1,2,10", {}, {"t2m": [283.15]}),
        ("time        lat  lon  t2m\n2024-02-01    1    2  280", {}, {"t2m": [280]}),
        ("time;lat;lon;tp (mm)\n2024-02-01;1;2;1,234", {"decimal": ","}, {"tp": [1.234]}),
        (
            "STATION|DATE|LATITUDE|LONGITUDE|temperature|temperature_Quality_Code|precipitation_3_hour\n"
            "USW1|2024-02-01T00:00:00|1|2|10|1|0.5",
            {},
            {"t2m": [283.15], "tp": [0.5]},
        ),
        (
            "STATION,DATE,LATITUDE,LONGITUDE,WND,TMP,SLP\n"
            '1,2024-02-01T00:00:00,1,2,"360,1,N,0046,1","+0056,1","99999,9"\n'
            '1,2024-02-01T01:00:00,1,2,"999,9,9,9999,9","+0300,3","10132,1"',
            {},
            {"ws10": [4.6], "u10": [0], "v10": [-4.6], "t2m": [278.75], "msl": [101320]},
        ),
    ],
)
def test_values(read, text, options, expected):
    table = read(text, **options).table.round({"value": 6})
    assert {name: rows.value.tolist() for name, rows in table.groupby("variable", observed=True)} == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (at_times("time", "2024-02-01T07:30+01:30"), {}),
        (at_times("time", "2024020106"), {}),
        (at_times("time", "1706767200"), {}),
        (at_times("time", "Thu, 1st Feb 2024 6 a.m."), {}),
        (at_times("time", "01/02/24 06:00"), {"time_format": "%d/%m/%y %H:%M"}),
        (at_times("time (hours since 2024-02-01)", "6"), {}),
        (at_times("time (UTC-5)", "2024-02-01 01:00"), {}),
        (at_times("time (local)", "2024-02-01 08:00"), {"time_offset": "-2h"}),
        (at_times("time", "2024-02-01 07:00"), {"units": {"time": "Europe/Paris"}}),
        (at_times("time;tz", "2024-02-01 15:00;Asia/Tokyo"), {}),
        (at_times("date;hour", "2024-02-01;6"), {}),
        (at_times("date;time", "20240201;600"), {}),
        (at_times("time;hour", "2024-02-01 06:00;6"), {}),
    ],
)
def test_times(read, text, options):
    assert read(text, **options).table.time.tolist() == [pd.Timestamp("2024-02-01 06:00")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (one_site("temp", 10, 20), "no unit.*degC or degF.*units:"),
        (one_site("wind_speed", 3, 12), "no unit.*m/s or knot"),
        (one_site("variable;value", "wind_speed;3"), "no unit"),
        (one_site("variable;value", "t2m;12"), "line 2: '12'.*cannot be t2m in K"),
        (one_site("msl (Pa)", 1013, 1009), "line 2: '1013'.*fit hPa"),
        (one_site("tp (m)", *[0] * 20, 12, 30), "line 22: '12'.*fit mm"),
        (one_site("rh (%)", 0.5, 0.9), "fit 1"),
        (one_site("t2m", 280, 281, 10, 11), "mixed units"),
        (one_site("t2m", 280, "warm"), "line 3: 'warm'.*not a number.*missing"),
        (one_site("t2m", "280.5", "281.5", "282,5"), "line 4: '282,5'"),
        (one_site("t2m;temp", "280;281"), "both hold t2m"),
        (one_site("t2m", 280, "280;1"), "line 3.*5 cells"),
        (one_site("t2m;remark", '280;"6 in', "281;dry"), "line 2: a quote is never closed"),
        (one_site("cloud", 8), "no variable that wxlens knows.*rename"),
        ("title\n\ntime;lat;lon;tp (mm)\n\n2024-02-01;1;2;1,234", "line 5: '1,234'.*decimal"),
        ("time,lat,lon,t2m\n2024-02-01,120,30,280", "line 2: '120'.*not a latitude"),
        (at_times("time", "01/01/2024", "01/02/2024"), "line 3: '01/02/2024'.*time_format"),
        (at_times("time", "13/01/2024", "14/01/2024", "01/15/2024"), "line 4.*another order"),
        (at_times("time", "2024-02-30"), "line 2: '2024-02-30'.*not a time"),
        (at_times("time", "24-02-01"), "not a time"),
        (at_times("date;hour", "2024-02-01;25"), "line 2: '25'"),
        (at_times("time (CST)", "2024-02-01 06:00"), "time_offset"),
        (at_times("time (Europe/Paris)", "2024-10-27 02:30"), "change of clocks"),
        ("time,lat,lon,t2m (°C)\n2024-02-01,1,2,3".encode("latin-1"), "UTF-8"),
        ("<html><body>404 Not Found</body></html>", "neither a format"),
        ("time,lat,lon,t2m\n", "no rows"),
        ("", "empty"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=rf"obs\.csv.*{message}"):
        read(text)


def test_levels_come_from_a_column_or_a_name(read):
    wide = "time,lat,lon,pressure,temp\n2024-02-01,1,2,85010,270\n2024-02-01,1,2,70000,260"
    assert read(wide).table.pressure.tolist() == [850.1, 700]
    table = read(one_site("z500 (dam);t850", "550;270")).table
    assert table[["variable", "pressure", "instrument"]].to_numpy().tolist() == [
        ["z", 500, "sonde"],
        ["t", 850, "sonde"],
    ]
    assert table.value[0] == pytest.approx(5500 * 9.80665)


def test_rain_intervals(read):
    text = one_site("tp6h (mm);rain (mm)", "1;2")
    assert read(text).table.interval.tolist() == [21600, 0]
    assert read(text, accumulation="24h").table.interval.tolist() == [21600, 86400]


def test_notes_count_what_was_left_out(read):
    text = one_site("t2m;cloud", "280;1", "-9999;1")
    notes = " ".join(read(text + "\n" + text).notes)
    assert "2 values of -9999" in notes
    assert "1 duplicate row" in notes
    assert "does not use: cloud" in notes


def test_a_wrong_unit_in_a_later_file_is_refused(tmp_path):
    for name, value in (("a.csv", 280), ("b.csv", 7)):
        (tmp_path / name).write_text(one_site("t2m (K)", value))
    with pytest.raises(InputError, match=r"b\.csv, line 2"):
        read_observations(sorted(tmp_path.iterdir()), Description())


def test_station_lists(read, tmp_path):
    stations = tmp_path / "stations.csv"
    stations.write_text("ID,Name,Lat,Lon,Elev (ft)\n7005,Abbeville,50,-1,100\n")
    text = "time,station,t2m\n2024-02-01,07005,280\n2024-02-01,99,281"
    observations = read(text, stations=stations)
    rows = observations.table[["station", "lat", "lon", "height"]].round(6).to_numpy().tolist()
    assert rows == [["07005", 50, 359, 30.48]]
    assert "The list of stations lacks 99." in observations.notes
    stations.write_text("station,lat,lon\n07005,50,1\n07005,51,1\n")
    with pytest.raises(InputError, match="'07005' more than one position"):
        read(text, stations=stations)


def test_a_frame_with_an_index_of_zoned_times_and_wind_in_rows_of_its_own():
    columns = {"lat": 1.5, "lon": -2, "variable": ["wind_direction", "ws10"], "value": [180, 5]}
    frame = pd.DataFrame(columns, index=pd.DatetimeIndex(["2024-02-01 07:00"] * 2, tz="Europe/Paris"))
    table = observations_from_frame(frame, Description()).table
    assert dict(zip(table.variable, table.value.round(9), strict=True)) == {"ws10": 5, "u10": 0, "v10": 5}
    assert set(table.time) == {pd.Timestamp("2024-02-01 06:00")}
    assert set(table.station) == {"1.5000,358.0000"}

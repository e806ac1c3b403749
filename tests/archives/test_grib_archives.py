"""NOAA's and ECMWF's entries, on simulated replicas."""

import re

import eccodes
import numpy as np
import pandas as pd
import pytest

import wxlens
from archives.layouts import APCP, GFS, MLGEFS, ecmwf_file, gefs, maker, ncep_file, temperature, usual_ncep
from synthetic import pick
from wxlens.api import library
from wxlens.data import HOUR, SourceSpec
from wxlens.data.remote.archive import Wanted
from wxlens.data.times import parse_time

ECMWF = (
    r"ecmwf-open-data/(?P<day>\d{{8}})/(?P<hour>\d\d)z/{model}/0p25/{stream}/"
    r"(?P=day)(?P=hour)0000-(?P<lead>0|[1-9]\d*)h-{stream}-{kind}\.grib2"
)
GDAS_FILE = "noaa-gfs-bdp-pds/gdas.20250708/00/atmos/gdas.t00z.pgrb2.0p25.f000"
GFS_FILE = "noaa-gfs-bdp-pds/gfs.20250707/00/atmos/gfs.t00z.pgrb2.0p25.f024"


def opened(entry, start):
    sources, time = library(), parse_time(start)
    sources.wanted = Wanted((time, time), lambda starts: starts == time)
    return sources.open(SourceSpec(source=entry))


def at(source, name, lead):
    field = source.field(name)
    return field.read(np.flatnonzero(field.cases.lead == lead * HOUR))[0, :, 0]


def score_gfs(**options):
    defaults = {"inits": ["2025-07-07T00", "2025-07-07T12"], "leads": ["24h"], "variables": "t2m", "metrics": "bias"}
    return wxlens.score("noaa.gfs", "noaa.gdas", **defaults | options)


@pytest.fixture
def gfs(mirror):
    mirror.makers.append(maker(GFS, usual_ncep))
    return mirror


@pytest.mark.parametrize(
    ("entry", "pattern", "start", "members"),
    [
        ("gfs", GFS, "2025-07-07T06", 1),
        ("gfs", GFS.replace("atmos/", ""), "2021-02-01T18", 1),
        ("gdas", GFS, "2021-03-23T00", 1),
        ("gdas", GFS.replace("atmos/", ""), "2021-03-22T12", 1),
        ("gefs", gefs("pgrb2ap5", r"pgrb2a\.0p50"), "2020-09-23T12", 31),
        ("gefs-0p25", gefs("pgrb2sp25", r"pgrb2s\.0p25"), "2024-02-27T00", 31),
        ("mlgefs", MLGEFS, "2025-07-01T00", 31),
        (
            "graphcastgfs",
            r"noaa-nws-graphcastgfs-pds/graphcastgfs\.(?P<day>\d{8})/(?P<hour>\d\d)/forecasts_13_levels/"
            r"graphcastgfs\.t(?P=hour)z\.pgrb2\.0p25\.f(?P<lead>\d{3})",
            "2024-06-01T18",
            1,
        ),
    ],
)
def test_noaa_entries(mirror, entry, pattern, start, members):
    mirror.makers.append(maker(pattern, usual_ncep))
    source = opened(f"noaa.{entry}", start)
    assert at(source, "t2m", 6) == pytest.approx(temperature(start, 6, np.arange(members)))
    assert at(source, "z500", 6) == pytest.approx((5500 + np.arange(members)) * 9.80665)
    assert at(source, "tp", 6) == pytest.approx(np.full(members, 6))
    assert source.field("t2m").has_control == (members > 1)


def test_gefs_takes_further_fields_from_its_second_file(mirror):
    def further(key, start, lead, member):
        return ncep_file(key, start, lead, [("t", 950, 280 + member)])

    mirror.makers += [maker(gefs("pgrb2ap5", r"pgrb2a\.0p50"), usual_ncep)]
    mirror.makers += [maker(gefs("pgrb2bp5", r"pgrb2b\.0p50"), further)]
    source = opened("noaa.gefs", "2025-07-07T00")
    mirror.seen.clear()
    assert at(source.of_members(["p02", "p03"]), "t950", 840) == pytest.approx([282, 283])
    assert len(mirror.seen) == 4
    assert source.field("orog").read(np.array([0]))[0, :, 0] == pytest.approx([100])
    assert opened("noaa.gefs", "2025-07-07T06").field("t2m").cases.lead.max() == 384 * HOUR


FC, CF, PF = [("fc", 0)], [("cf", 0)], [("pf", number) for number in range(50, 0, -1)]


@pytest.mark.parametrize(
    ("entry", "start", "files"),
    [
        ("ifs", "2024-03-01T12", {("ifs", "oper", "fc"): FC}),
        ("ifs", "2026-05-11T18", {("ifs", "scda", "fc"): FC}),
        ("ifs", "2026-05-12T06", {("ifs", "oper", "fc"): FC}),
        ("ifs-ens", "2026-05-12T00", {("ifs", "enfo", "ef"): PF + CF}),
        ("ifs-ens", "2026-05-12T06", {("ifs", "enfo", "ef"): PF, ("ifs", "oper", "fc"): FC}),
        ("aifs", "2025-03-01T00", {("aifs-single", "oper", "fc"): FC}),
        ("aifs-ens", "2025-07-02T18", {("aifs-ens", "enfo", "cf"): CF, ("aifs-ens", "enfo", "pf"): PF}),
    ],
)
def test_ecmwf_entries(mirror, entry, start, files):
    """The IFS has height and rain in metres, and AIFS geopotential and millimetres."""

    def make(members):
        def fields(number, lead):
            rain = (APCP, None, lead, 0) if "aifs" in entry else (228, None, lead / 1000, 0)
            return [("z", 500, (5500 + number) * 9.80665) if "aifs" in entry else ("gh", 500, 5500 + number), rain]

        return lambda key, init, lead, _: lead == 6 and ecmwf_file(key, init, 6, members, lambda n: fields(n, 6))

    for (model, stream, kind), members in files.items():
        mirror.makers.append(maker(ECMWF.format(model=model, stream=stream, kind=kind), make(members)))
    source, size = opened(f"ecmwf.{entry}", start), 51 if "ens" in entry else 1
    assert at(source, "z500", 6) == pytest.approx((5500 + np.arange(size)) * 9.80665)
    assert at(source, "tp", 6) == pytest.approx(np.full(size, 6))
    assert (source.field("tp").cases.span == source.field("tp").cases.lead).all()
    assert source.field("z500").has_control == (size > 1)


def test_scores_come_from_single_messages(gfs):
    results = score_gfs(leads=["6h", "24h"], variables=["t2m", "tp"])
    assert pick(results, "bias", variable="t2m") == pytest.approx([0.06, 0.24], abs=1e-4)
    assert pick(results, "bias", variable="tp") == pytest.approx([0, 0], abs=1e-4)
    assert list(pick(results, "bias", "cases")) == [2] * 4
    messages = [each for each in gfs.seen if not each.key.endswith(".idx")]
    assert all(each.status == 206 and each.size < len(gfs.objects[each.key]) / 2 for each in messages)
    assert not any(each.query or "Authorization" in each.headers for each in gfs.seen)


def test_messages_and_sums_are_reused_until_a_file_changes_under_the_same_index(gfs, tmp_path):
    def replace(value):
        gfs.objects |= ncep_file(GFS_FILE, pd.Timestamp("2025-07-07"), 24, [("2t", None, value)])
        return gfs.objects[f"{GFS_FILE}.idx"]

    def bias(**options):
        gfs.seen.clear()
        return pick(score_gfs(reports="none", **options), "bias")

    index = replace(270.24)
    assert bias(output=tmp_path / "out") == pytest.approx(0.24, abs=1e-4)
    assert bias() == pytest.approx(0.24, abs=1e-4)
    assert {each.size for each in gfs.seen if not each.key.endswith(".idx")} == {1}
    assert bias(output=tmp_path / "out") == pytest.approx(0.24, abs=1e-4)
    assert not gfs.bytes_sent(r"f024\.idx")
    assert replace(272.24) == index
    assert bias(output=tmp_path / "out") == pytest.approx(1.24, abs=1e-4)


@pytest.mark.parametrize("absent", [GFS_FILE, f"{GFS_FILE}.idx", GDAS_FILE])
def test_a_missing_object_is_a_missing_case_until_it_appears(gfs, absent, tmp_path):
    gfs.fault = lambda key: 404 if key == absent else None
    results = score_gfs(output=tmp_path / "out", reports="none")
    assert (pick(results, "bias", "cases"), pick(results, "bias", "coverage")) == (1, 0.5)
    assert pick(results, "bias") == pytest.approx(0.24, abs=1e-4)
    assert not results.run.forecasts["noaa.gfs"].failures
    gfs.fault = lambda key: None
    assert pick(score_gfs(output=tmp_path / "out", reports="none"), "bias", "cases") == 2


@pytest.mark.parametrize("ending", ["", ".idx"])
def test_a_history_is_learned_again_when_a_missing_object_appears(gfs, ending, tmp_path):
    def bias():
        history = {"source": "noaa.gdas", "period": ["2025-07-05", "2025-07-06"]}
        model = {"normal": {"model": "climatology", "source": history}}
        options = {"inits": ["2025-07-07"], "leads": "24h", "variables": "t2m", "metrics": "bias", "reports": []}
        return pick(wxlens.score(model, "noaa.gdas", output=tmp_path / "out", **options), "bias")

    late = GDAS_FILE.replace("0708", "0705")
    gfs.objects |= ncep_file(late, pd.Timestamp("2025-07-05"), 0, [("2t", None, 300.0)])
    gfs.fault = lambda key: 404 if key == late + ending else None
    without = bias()
    gfs.fault = lambda key: None
    day_before = temperature(pd.Timestamp("2025-07-06"), 0)
    assert bias() - without == pytest.approx((300 - day_before) / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("key", "fault", "message"),
    [
        (GFS_FILE, 503, r"in 3 tries \(HTTP status 503\)"),
        (GFS_FILE, 403, "must be public"),
        (GFS_FILE, "short", "broke off"),
        (GFS_FILE, "short without length", "broke off"),
        (GFS_FILE, "other range", "another range"),
        (GFS_FILE, "no ranges", "whole files only"),
        (f"{GFS_FILE}.idx", "short", "broke off"),
        (f"{GFS_FILE}.idx", "short without length", "broke off"),
        (f"{GFS_FILE}.idx", 500, "HTTP status 500"),
    ],
)
def test_a_failed_read_is_an_error(gfs, key, fault, message):
    gfs.fault = lambda asked: fault if asked == key else None
    with pytest.raises(wxlens.InputError, match=f"f024.*{message}"):
        score_gfs()
    assert sum(each.key == key for each in gfs.seen) == (1 if fault in (403, "no ranges") else 3)


def test_a_passing_fault_is_outlasted(gfs):
    faults = iter([503, "short"])
    gfs.fault = lambda key: next(faults, None) if key == GFS_FILE else None
    assert pick(score_gfs(), "bias", "cases") == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file, index: (file[:-700], index), "cut short"),
        (lambda file, index: (b"junk" + file, index), "does not match its index"),
        (lambda file, index: (file, b"<html>Try later</html>"), "no index of a GRIB file"),
        (
            lambda file, index: (file, index.replace(b"2 m above ground", b"x").replace(b"2 mb", b"2 m above ground")),
            "but is t2hPa",
        ),
        (lambda file, index: usual_ncep("", pd.Timestamp("2025-07-06"), 24, 0).values(), "but is t2m for 2025-07-07"),
    ],
)
def test_a_file_that_belies_its_index_is_an_error(gfs, change, message):
    files = usual_ncep(GFS_FILE, pd.Timestamp("2025-07-07"), 24, 0)
    gfs.objects |= dict(zip(files, change(*files.values()), strict=True))
    with pytest.raises(wxlens.InputError, match=message):
        score_gfs()


def test_rain_over_another_interval_than_stated_is_an_error(gfs):
    gfs.objects |= ncep_file(GFS_FILE, pd.Timestamp("2025-07-07"), 24, [(APCP, None, 24, 0)])
    with pytest.raises(wxlens.InputError, match="no tp over the 6h"):
        score_gfs(variables="tp")


def test_years_are_planned_from_a_few_requests(gfs, cli):
    shown = cli(
        "score", "noaa.gfs", "--truth", "noaa.gdas", "-v", "t2m", "--inits", "2022-01-01/2023-12-31/1d", "--dry-run"
    )
    assert re.search(r"730 starts", shown)
    assert len(gfs.seen) <= 6


def test_one_start_is_found_among_many_that_are_missing(gfs):
    gfs.fault = lambda key: None if "/gdas." in key or "/gfs.20250716/00/" in key else 404
    assert pick(score_gfs(inits={"start": "2025-07-01", "end": "2025-07-31", "every": "1d"}), "bias", "cases") == 1


def test_requests_overlap(gfs):
    gfs.latency = 0.1
    score_gfs(leads={"start": "6h", "to": "48h", "every": "6h"})
    assert gfs.most_waiting >= 8


def test_an_archive_with_nothing_at_those_times_says_what_was_tried(mirror):
    with pytest.raises(wxlens.InputError, match=r"none of the 4 files.*gfs\.20250707/00/atmos/gfs\.t00z"):
        score_gfs()


@pytest.mark.parametrize("entry", ["noaa.gfs", f"s3://{GFS_FILE}"])
def test_winds_along_a_projected_grid_are_turned_to_north(gfs, entry):
    """On a polar stereographic grid, the x axis lies as far clockwise of east as a point lies east of its meridian."""
    keys = {
        "Nx": 9,
        "Ny": 7,
        "DxInMetres": 300_000,
        "DyInMetres": 300_000,
        "resolutionAndComponentFlags": 8,
        "level": 500,
    }
    keys |= {"LaDInDegrees": 60, "orientationOfTheGridInDegrees": 260, "jScansPositively": 1, "step": 24}
    keys |= {"latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 230}
    content, index = b"", ""
    for name, speed in (("u", 10.0), ("v", 0.0)):
        handle = eccodes.codes_grib_new_from_samples("polar_stereographic_pl_grib2")
        for key, value in (keys | {"shortName": name, "dataDate": 20250707, "dataTime": 0}).items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, np.full(63, speed))
        index += f"1:{len(content)}:d=2025070700:{name.upper()}GRD:500 mb:24 hour fcst:\n"
        content += eccodes.codes_get_message(handle)
        eccodes.codes_release(handle)
    sample = GFS_FILE.replace("f024", "f006")
    gfs.makers.clear()
    gfs.objects = {
        GFS_FILE: content,
        f"{GFS_FILE}.idx": index.encode(),
        sample: content,
        f"{sample}.idx": index.encode(),
    }
    source = opened(entry, "2025-07-07")
    for name, share in (("u500", np.cos), ("v500", lambda angle: -np.sin(angle))):
        field = source.field(name)
        values = field.read(np.flatnonzero(field.cases.lead == 24 * HOUR))[0, 0]
        assert values == pytest.approx(10 * share(np.radians(field.grid.lon - 260)), abs=0.05)

"""Grouping rows, and the checks that rest on it, against pandas."""

import numpy as np
import pandas as pd
import pytest

import wxlens
from synthetic import HOUR, START, forecast, pick
from wxlens.data.observations import observations_from_frame
from wxlens.data.observations.groups import Groups
from wxlens.data.options import Description


@pytest.mark.parametrize(("size", "distinct"), [(1, 1), (700, 2), (513, 10**9), (50_000, 40), (50_000, 10**9)])
def test_groups_agree_with_pandas(size, distinct):
    random = np.random.default_rng(size)
    frame = pd.DataFrame(
        {
            "code": random.integers(-1, 127, size, dtype=np.int8, endpoint=True),
            "time": random.integers(-distinct, distinct, size) << 20,
            "level": random.choice([0.0, -0.0, np.nan, -np.nan, np.inf, 850, -850], size),
        }
    )
    for names in (["time"], ["level"], ["code"], ["code", "time", "level"]):
        groups = Groups.of(*(frame[name].to_numpy() for name in names), 7)
        expected = frame.groupby(names, sort=False, dropna=False).ngroup().to_numpy()
        np.testing.assert_array_equal(groups.labels, expected)
        np.testing.assert_array_equal(groups.firsts, np.unique(expected, return_index=True)[1])
        np.testing.assert_array_equal(groups.in_order[0], np.argsort(expected, kind="stable"))
        np.testing.assert_array_equal(np.diff(groups.in_order[1]), np.bincount(expected))


@pytest.mark.parametrize("ids", [str, object, "category", "parquet"])
def test_duplicates_and_corrections_in_any_row_order(ids, tmp_path):
    random = np.random.default_rng(0)
    number = random.integers(300, size=3000)
    table = pd.DataFrame(
        {
            "time": START + 24 * HOUR * random.integers(1, 4, 3000),
            "station": [f"s{each}" for each in number],
            "lat": number / 10,
            "lon": random.choice([-45.0, 315.0], 3000),
            "variable": "t2m",
            "value": random.integers(278, 281, 3000).astype(float),
        }
    )
    once = table.assign(lon=315.0).drop_duplicates()
    source = table.astype({"station": str if ids == "parquet" else ids})
    read = observations_from_frame(source, Description())
    assert read.table[list(once)].to_numpy().tolist() == once.to_numpy().tolist()
    assert f"Left out {len(table) - len(once):,} duplicate rows." in read.notes
    if ids == "parquet":
        source.to_parquet(source := tmp_path / "table.parquet", row_group_size=500)
    results = wxlens.score(forecast(np.full((3, 1, 1, 5, 8), 280.0)), source, metrics=["bias"])
    corrected = once.drop_duplicates(["time", "station"], keep="last")
    assert pick(results, "bias") == pytest.approx(280 - corrected.value.mean())

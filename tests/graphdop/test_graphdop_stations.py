"""The example on real stations, as its page describes it."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

import wxlens
from synthetic import pick

ROOT = Path(__file__).parents[2]
PERSISTENCE = {"msl": 448, "t2m": 7.24, "d2m": 4.04, "u10": 3.35, "v10": 3.62}
"""The data set's reference figures, from a separate calculation."""


def test_the_example_runs_and_scores_the_reference_cases(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/isd_us_3h.parquet").symlink_to(real_data / "stations/isd_us_3h.parquet")
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/graphdop.md").read_text("utf-8"), re.DOTALL)[0], {})
    assert pd.read_parquet("data/isd_complete.parquet").station.nunique() == 55
    training, experiment, sensitivity = (
        yaml.safe_load((ROOT / f"examples/graphdop-stations{kind}.yaml").read_text("utf-8"))
        for kind in ("-training", "", "-sensitivity")
    )

    results = wxlens.run(experiment | {"forecasts": {"persistence": experiment["forecasts"]["persistence"]}})
    found = {variable: float(f"{pick(results, 'rmse', variable=variable).item():.3g}") for variable in PERSISTENCE}
    assert found == PERSISTENCE

    # The whole training takes a quarter of an hour. A few steps already learn the day's cycle.
    wxlens.train(
        training | {"schedule": [{"iterations": 60}], "batch_size": 4, "snapshots": []}, output="graphdop-weights"
    )
    results = wxlens.run(experiment | {"inits": {"start": "2019-10-12", "end": "2019-10-15"}})
    learned, persisted = (pick(results, "rmse", variable="t2m", forecast=name) for name in experiment["forecasts"])
    assert learned < persisted
    assert pick(results, "rmse", "cases") == pytest.approx(32)
    assert 0 < pick(wxlens.run(sensitivity | {"inits": "2020-01-01"}), "sensitivity", part="west").min() < 100

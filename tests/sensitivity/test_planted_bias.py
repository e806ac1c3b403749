"""A small GraphDOP, trained on the sandbox's sounder, reads a channel that has since gone wrong."""

import wxlens
from sensitivity.toys import parts

FAULTY = "tsounder 2"
JANUARY = {"start": "2023-12-31", "end": "2024-01-08"}


def sandbox(**parameters):
    return {"source": "sandbox.observations", "parameters": parameters}


def test_a_biased_channel_is_harmful_and_can_be_excluded(tmp_path):
    sizes = {"resolution": 4, "features": 24, "width": 24, "layers": 1}
    course = {"withhold": 0.5, "iterations": 100, "batch_size": 2, "learning_rate": 0.01, "validation": False}
    training = {"model": "graphdop", "data": sandbox(start="2023-11-01", end="2023-12-31"), "variables": ["tsounder"]}
    wxlens.train(training | sizes | course, output=tmp_path / "trained")
    (checkpoint,) = (tmp_path / "trained").glob("*.safetensors")
    sound = {"model": "graphdop", "checkpoint": checkpoint}
    faulty = sound | {"initial": sandbox(**JANUARY, biased=FAULTY, bias=-20)}
    experiment = {"truth": sandbox(**JANUARY), "inits": {"start": "2024-01-02"}, "reports": []}

    metrics = ["fsoi", {"denial": {"withhold": FAULTY}}]
    forecasts = {"sound": sound, "faulty": faulty}
    results = wxlens.run(experiment | {"forecasts": forecasts, "metrics": metrics}, output=tmp_path / "out")
    rows = results.table[results.table.part == FAULTY].set_index(["metric", "forecast"])
    for metric in ("fsoi", "denial"):
        assert rows.value[metric, "sound"] < 0 < rows.low[metric, "faulty"]
    assert results.tables["fsoi_harmful"][["forecast", "data_type"]].values.tolist() == [["faulty", FAULTY]]

    mended = {"mended": faulty | {"exclude": tmp_path / "out/fsoi_harmful.csv"}}
    counts = parts(wxlens.run(experiment | {"forecasts": mended, "metrics": ["fsoi"]}), "fsoi_count")
    assert counts[counts == 0].index.tolist() == [FAULTY]

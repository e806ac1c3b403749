"""Observation impact with an untrained GraphDOP on simulated observations, whose cost is that of a trained one."""

import time

import numpy as np
import pandas as pd
import torch

import wxlens
from harness import Row, in_subprocess, race
from wxlens.data import HOUR
from wxlens.modelling import DataType, Windows
from wxlens.modelling.weights import save_network
from wxlens_graphdop.architecture import PRESETS
from wxlens_graphdop.model import GraphDop

START, STEP = 1_704_110_400, 12 * HOUR
LEVELS = (100, 150, 200, 250, 300, 400, 500, 700, 850, 925)
INSTRUMENTS = {
    "sonde": (0.05, [DataType("sonde", name, level, None, *usual) for name, usual in {
        "t": (250, 5), "u": (0, 5), "v": (0, 5), "z": (0, 100)}.items() for level in LEVELS]),
    "surface": (0.2, [DataType("surface", name, None, None, *usual) for name, usual in {
        "t2m": (280, 5), "msl": (101_000, 500), "u10": (0, 3), "v10": (0, 3)}.items()]),
    "atms": (0.45, [DataType("atms", "bt", None, channel, 250, 5) for channel in range(1, 23)]),
    "iasi": (0.3, [DataType("iasi", "bt", None, channel, 250, 5) for channel in range(1, 18)]),
}  # fmt: skip
"""Each one's share of the observations, and its data types."""
SCALED = PRESETS["paper"] | {"resolution": 16, "features": 128, "heads": 4, "window": 88, "width": 64}
"""With 20,000 observations, it has as many for each node as the paper's size has with 500,000."""


def standard_geopotential(pressure):
    return 9.80665 * 44_330 * (1 - (pressure / 1013.25) ** 0.19)


TYPES = [
    kind._replace(mean=standard_geopotential(kind.pressure)) if kind.variable == "z" else kind
    for _, kinds in INSTRUMENTS.values()
    for kind in kinds
]


def write_case(folder, sizes, per_window, windows):
    """A checkpoint and a table whose second window ends at `START`. Sounders move from window to window."""
    folder.mkdir()
    torch.manual_seed(0)
    settings = {"architecture": sizes, "region": {}, "types": TYPES, "time_step": STEP, "seasons": False}
    save_network(folder / "weights.safetensors", "graphdop", GraphDop().restore(settings), settings)
    random, tables = np.random.default_rng(0), []
    for instrument, (share, _) in INSTRUMENTS.items():
        kinds = pd.DataFrame([kind for kind in TYPES if kind.instrument == instrument])
        number = round(share * per_window / len(kinds))
        reports = {
            "time": (
                START + STEP * (np.arange(windows).repeat(number) - 1) - random.integers(STEP, size=windows * number)
            ).astype("datetime64[s]"),
            "lat": np.degrees(np.arcsin(random.uniform(-1, 1, windows * number))),
            "lon": random.uniform(0, 360, windows * number),
            "station": instrument,
            "height": np.nan,
            "zenith": np.nan,
        }
        rows = pd.DataFrame(reports).merge(kinds, how="cross")
        tables.append(rows.assign(value=rows.pop("mean") + rows.pop("std") * random.standard_normal(len(rows))))
    pd.concat(tables).astype({"pressure": float, "channel": "Int64"}).to_parquet(folder / "observations.parquet")
    return folder


def fsoi(case, device="cpu", **options):
    model = {"model": "graphdop", "checkpoint": case / "weights.safetensors", "device": device}
    return wxlens.run(
        {
            "forecasts": {"graphdop": model | {"initial": case / "observations.parquet"}},
            "inits": [np.datetime64(START, "s")],
            "metrics": [{"fsoi": options}],
        }
    )


def recipe(case):
    """The paper's way: for each norm, two `vjp` calls on the whole forecast. `[norm, data type]`."""
    network = GraphDop(device="cpu").network(case / "weights.safetensors")
    windows = Windows(network, pd.read_parquet(case / "observations.parquet"))
    previous, current, following = (windows.ending(START + offset) for offset in (-STEP, 0, STEP))
    analysis, truth = network.values(current), network.values(following)

    def model(values):
        return network.forecast(current, values, following)

    with torch.no_grad():
        background = network.forecast(previous, network.values(previous), current)
        errors = [model(state) - truth for state in (analysis, background)]
    impacts = []
    for norm in range(len(INSTRUMENTS["sonde"][1])):
        chosen = torch.from_numpy(following.types == norm)
        adjoints = [
            torch.autograd.functional.vjp(model, state, chosen * error)[1]
            for state, error in zip((analysis, background), errors, strict=True)
        ]
        impacts.append(np.bincount(current.types, (analysis - background) * sum(adjoints)))
    return np.array(impacts)


def timed_closure(case, lead, device="cpu"):
    began = time.perf_counter()
    table = fsoi(case, device, lead=lead).table
    assert np.isfinite(table.value[table.metric == "fsoi_closure"]).all()
    return time.perf_counter() - began


def forty_norms(scratch, sizes=SCALED, per_window=20_000, repeats=1):
    case = write_case(scratch / "norms", sizes, per_window, 3)
    (peer, expected), (own, results) = race(
        lambda: recipe(case), lambda: fsoi(case, instrument="sonde", split=True), repeats=repeats
    )
    names = [kind.name for kind in TYPES]
    found = results.tree["fsoi"]["value"].squeeze().sel(variable=names[: len(expected)], part=names)
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())
    return Row(f"fsoi of 40 norms, o{sizes['resolution']}, {per_window:,} observations", "two vjp a norm", peer, own, 2)


def long_lead(scratch, per_window=100_000):
    case = write_case(scratch / "leads", PRESETS["small"], per_window, 10)
    short, long = (in_subprocess(timed_closure, case, lead)[1] for lead in ("12h", "4d"))
    return Row(f"Memory of fsoi at 4 days, o32, {per_window:,} observations", "at 12 h", short, long, 0.5, "GB")


def paper_size(scratch, sizes=PRESETS["paper"], per_window=500_000):
    case = write_case(scratch / "paper", sizes, per_window, 3)
    work = f"fsoi at 12 h, o{sizes['resolution']} × {sizes['features']:,}, {per_window:,} observations"
    seconds, peak = in_subprocess(timed_closure, case, "12h")
    yield Row(f"Memory of {work}, in {seconds:.0f} s", "the limit", 16, peak, 1, "GB")
    if torch.cuda.is_available():
        yield Row(f"{work}, on the GPU", "the CPU", seconds, in_subprocess(timed_closure, case, "12h", "cuda")[0])


def measure(scratch):
    yield forty_norms(scratch)
    yield long_lead(scratch)
    yield from paper_size(scratch)

"""What every metric, reader, model, report and command costs, on simulated inputs that nothing was tuned to.

Name tables to print only those, as in `python benchmarks/costs.py metrics readers`.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import yaml

import toy_weights
import wxlens
from harness import DAY, START, race
from peers import COUNTERPARTS
from untuned import Case, observation_files, stored_forms
from wxlens.api import open_source, redraw
from wxlens.plugin import CaseMetric, MapMetric, Metric, ModelMetric, Report, SeriesMetric
from wxlens.plugin.registry import installed

WXLENS = Path(sys.executable).with_name("wxlens")
VARIABLES = {"seeps": "tp", "wind_vector_rmse": "u10"}
MODELS = ("persistence", "climatology", "damped_persistence", "lim", "graphcast", "sfno", "graphdop", "pangu", "ace")
ROWS = (19, 121)


def best(function, repeats=2):
    return race(function, repeats=repeats)[0][0]


def command(*words):
    began = time.perf_counter()
    subprocess.run([WXLENS, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def of_kind(*kinds):
    return {name: metric for name, metric in installed().all(Metric).items() if issubclass(metric, kinds)}


def chosen(name, metric):
    usual = {"thresholds": 281, "other_variables": ["u10"]}
    options = {key: value for key, value in usual.items() if key in metric.model_fields}
    return {name: options | {"variables": [VARIABLES.get(name, "t2m")]}}


def metrics(scratch):
    yield "Metric", "Small, ms", "Large, ns", "Awkward, ns", "One region of it, ns", "Peer on that, ns"
    small, large = Case.simulated(5, 7, 25), Case.simulated(2, 51, 451)
    awkward = Case.simulated(8, 13, 301, awkward=True)
    for name, metric in of_kind(CaseMetric, MapMetric).items():
        hard = awkward.without_gaps() if name == "spherical_spectrum" else awkward
        tiny, *costs = (best(partial(case.score, chosen(name, metric))) for case in (small, large, hard))
        cells = [1e3 * tiny, *(1e9 * cost / case.values for cost, case in zip(costs, (large, hard), strict=True))]
        if name in COUNTERPARTS:
            one = best(partial(awkward.score, chosen(name, metric), regions="global"))
            peers = [best(partial(awkward.by_start, peer), repeats=1) for peer in COUNTERPARTS[name]]
            cells += [1e9 * one / awkward.values, 1e9 * min(peers) / awkward.values]
        yield f"`{name}`", *cells, *[""] * (5 - len(cells))


def series(scratch):
    yield "Series metric", "Small, ms", "Large, ns"
    cases = [Case.free_run(12, 2, 13), Case.free_run(24, 3, 61)]
    for name in of_kind(SeriesMetric):
        small, large = (best(partial(case.score, name, season=None), repeats=1) for case in cases)
        yield f"`{name}`", 1e3 * small, 1e9 * large / cases[1].values


def readers(scratch):
    yield "Reader", "Small, ms", "Large, ns", "Command line, small, s", "Large, s"
    cases = {"small": Case.simulated(5, 7, 25), "large": Case.simulated(6, 17, 451)}
    files = {size: stored_forms(case, scratch / size) for size, case in cases.items()}
    for form in files["small"]:
        runs = [(own[form], scratch / size / "truth.nc") for size, own in files.items()]
        small, large = (best(partial(wxlens.score, *run, metrics="rmse"), repeats=1) for run in runs)
        lines = [
            command("score", own, "-t", truth, "-m", "rmse", "-o", tempfile.mkdtemp(dir=scratch)) for own, truth in runs
        ]
        yield form, 1e3 * small, 1e9 * large / cases["large"].values, *lines
    sizes = (2_000, 1_000_000)
    tables = [observation_files(size, scratch / f"table{size}") for size in sizes]
    for form in tables[0]:
        small, large = (best(partial(open_source, own[form]), repeats=1) for own in tables)
        yield form, 1e3 * small, 1e9 * large / sizes[1], *(command("inspect", own[form]) for own in tables)


def trained(name, truth, folder):
    if name not in ("graphcast", "sfno", "graphdop"):
        return {}
    training = {"model": name, "data": truth, "variables": "t2m", "iterations": 1, "validation": False}
    return {"checkpoint": str(wxlens.train(training, output=folder / name).checkpoints[0])}


def histories(scratch):
    for rows in ROWS:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        Case.free_run(2, 1, rows).truth.to_netcdf(folder / "truth.nc")
        yield folder, str(folder / "truth.nc"), str((START + 700 * DAY).astype("datetime64[D]"))


def ready(name, folder, truth, init, rows, observations):
    """A model's start, initial source and options."""
    if name in ("pangu", "ace"):
        return init, *getattr(toy_weights, name)(folder, rows, init)
    if name == "graphdop":
        truth, init = observation_files(observations, folder / "tables")["Parquet"], "2000-01-05"
    return init, truth, trained(name, truth, folder)


def models(scratch):
    yield "Model", "Small, ms", "Large, ns", "Command line, small, s", "Large, s"
    sizes = list(zip(histories(scratch), ROWS, (2_000, 200_000), strict=True))
    for name in MODELS:
        seconds, lines = [], []
        for (folder, *history), rows, observations in sizes:
            init, initial, options = ready(name, folder, *history, rows, observations)
            run = partial(wxlens.forecast, name, initial, init, "10d", every="1d", **options)
            ((own, forecast),) = race(run, repeats=1)
            seconds.append((own, own / sum(int(values.count()) for values in forecast.values())))
            settings = [word for pair in options.items() for word in ("--set", "=".join(pair))]
            span = ("--init", init, "--lead", "10d", "--every", "1d")
            lines.append(command("forecast", name, "--initial", initial, *span, *settings, "-o", folder / f"{name}.nc"))
        yield f"`{name}`", 1e3 * seconds[0][0], 1e9 * seconds[1][1], *lines


def gradients(scratch):
    yield "Model metric, of a small SFNO", "Small, ms", "Large, ms"
    options = {
        "sensitivity": {"variable": "t2m", "point": [45, 10]},
        "tangent_linear": {"variable": "t2m", "point": [45, 10]},
        "denial": {"withhold": ["t2m"]},
    }
    forecasts = [
        {"forecasts": {"M": {"model": "sfno", **trained("sfno", truth, folder)}}, "truth": truth}
        for folder, truth, _ in histories(scratch)
    ]
    for name in of_kind(ModelMetric):
        rest = {"inits": [START + 700 * DAY], "leads": "2d", "metrics": [{name: options.get(name, {})}]}
        yield f"`{name}`", *(1e3 * best(partial(wxlens.run, own | rest), repeats=1) for own in forecasts)


def experiments(scratch):
    """One with the usual scores, and one with every case metric, in ten regions at ten leads."""
    boxes = [{"name": f"band{at}", "lat": [-90 + 9 * at, 9 * at]} for at in range(10)]
    every = [chosen(*pair) for pair in of_kind(CaseMetric, MapMetric).items()]
    for size, case, options in (
        ("small", Case.simulated(5, 7, 25), {"variables": "t2m"}),
        ("large", Case.simulated(12, 9, 91, leads=10), {"regions": boxes, "metrics": every}),
    ):
        (folder := scratch / f"experiment-{size}").mkdir(exist_ok=True)
        for name, data in (("A", case.forecast), ("B", case.forecast.roll(member=1)), ("truth", case.truth)):
            data.to_netcdf(folder / f"{name}.nc")
        case.history.to_netcdf(folder / "history.nc")
        sources = {"forecasts": {"A": "A.nc", "B": "B.nc"}, "truth": "truth.nc", "climatology": "history.nc"}
        (folder / "run.yaml").write_text(yaml.safe_dump(sources | {"baseline": "B", "reports": "none"} | options))
        yield folder


def commands(scratch):
    yield "Command or report", "Python, small, s", "Large, s", "Command line, small, s", "Large, s"
    folders = list(experiments(scratch))

    def row(title, function, *words):
        inside = [best(partial(function, folder), repeats=1) for folder in folders]
        return title, *inside, *(command(*(word.format(folder) for word in words)) for folder in folders)

    yield row("`run`", lambda folder: wxlens.run(folder / "run.yaml"), "run", "{}/run.yaml", "-o", "{}/out")
    for name in installed().all(Report):
        words = ("report", "{}/out", "--report", name)
        yield row(f"`report`, {name}", lambda folder, name=name: redraw(folder / "out", [name]), *words)
    yield row("`inspect`", lambda folder: open_source(folder / "A.nc").names, "inspect", "{}/A.nc")
    for words in ("--help", "plugins list", "catalog list", "schema"):
        yield f"`{words}`", "", "", command(*words.split()), ""


def cell(value):
    return value if isinstance(value, str) else np.format_float_positional(value, 2, fractional=False, trim="-")


def main(names):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WXLENS_CACHE"] = f"{scratch}/cache"
        for table in (metrics, series, gradients, readers, models, commands):
            if not names or table.__name__ in names:
                headers = next(rows := table(Path(scratch)))
                print(f"\n| {' | '.join(headers)} |\n|---|{'--:|' * (len(headers) - 1)}")
                for row in rows:
                    print(f"| {' | '.join(map(cell, row))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

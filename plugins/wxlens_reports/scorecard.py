"""What a report opens with: the scorecard against the baseline, or without one the headline scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.plugin import Run
from wxlens_reports import style, wording
from wxlens_reports.chart import Card, CardBlock, CardRow, Chart, Entry, Sheet, Table, Varying
from wxlens_reports.scores import AXES, DIFFERENCE, ESTIMATE, Scores, labels_of, varying

SCORECARD = "Scorecard"
_MOST_COLUMNS = 16
_MOST_HEADLINES = 6


def opening(groups: Mapping[str, xr.Dataset], run: Run, cautions: Mapping[str, str]) -> Chart | None:
    cards = {}
    for label, dataset in groups.items():
        if dataset.attrs["better"] and _has_scale(dataset, run):
            variables = [Scores(label, dataset, name, run, whole=True) for name in labels_of(dataset, "variable")]
            cards[label] = _scorecard(variables, dataset.attrs["better"], cautions[label])
    if cards:
        reading = f"Blue is better than {run.baseline} and red worse; the deeper the colour, the larger the difference."
        return Chart(SCORECARD, "", reading, "metric", cards)

    by_variable: dict[str, list[Scores]] = {}
    for label, dataset in sorted(groups.items(), key=lambda item: not item[1].attrs["better"]):
        if labels_of(dataset, "part") == [""]:
            for name in labels_of(dataset, "variable"):
                by_variable.setdefault(name, []).append(Scores(label, dataset, name, run))
    advice = (
        "For a scorecard, score several forecasts and name one with `--baseline NAME`, or `baseline` in an experiment."
        if run.baseline is None
        else f"For a scorecard, score {run.baseline} and another forecast with a metric that ranks them."
    )
    sheets = {name: _headlines(metrics) for name, metrics in by_variable.items()}
    caution = wording.training_caution(run, wording.stated_shares(run, list(run.forecasts), list(sheets)))
    return Chart("Headline scores", "", advice, "variable", sheets, caution=caution) if sheets else None


def _has_scale(dataset: xr.Dataset, run: Run) -> bool:
    """A score that is itself relative to the baseline leaves nothing to take a percentage of."""
    if "difference" not in dataset:
        return False
    baseline = dataset["value"].values[labels_of(dataset, "forecast").index(str(run.baseline))]
    return bool(np.nan_to_num(baseline).any() or np.isnan(baseline).all())


def _scorecard(variables: list[Scores], better: str, caution: str) -> Sheet:
    first = variables[0]
    run, along = first.run, first.main_axis()
    columns = _spaced(first, _MOST_COLUMNS)
    blocks, entries = [], []
    for forecast in run.forecasts:
        own = [scores for scores in variables if {forecast, run.baseline} <= set(scores.forecasts)]
        if own and forecast != run.baseline:
            rows = [_row(scores, forecast, better, columns) for scores in own]
            failed = ", ".join(failure.variable for failure in run.forecasts[forecast].failures)
            blocks.append(CardBlock(forecast, first.looks[forecast].colour, rows, failed and f"failures in {failed}"))
            entries += [_difference(scores, forecast) for scores in own]
    steps = [f"{step}%" for step in style.PERCENT_STEPS]
    key = f"Difference in percent of the baseline's score; {better} is better. " + (
        "Without intervals, nothing is marked as significant."
        if all(entry.low is None for entry in entries)
        else "* The paired 95% interval excludes zero."
    )
    card = Card([first.along(along)[at] for at in columns], blocks, style.SHADES, steps[::-1] + steps, key)
    table = Table(f"{first.label} minus that of {run.baseline}", first.along(along), entries, wide=True)
    title = f"{first.label} against {run.baseline}"
    return Sheet(title, first.selectors(along), card, [table], remark=caution, **_basis(variables))


def _row(scores: Scores, forecast: str, better: str, columns: list[int]) -> CardRow:
    along = scores.main_axis()
    difference, low, high = (scores.arrays[name][scores.forecasts.index(forecast)] for name in DIFFERENCE)
    baseline = scores.arrays["value"][scores.forecasts.index(scores.run.baseline)]
    with np.errstate(all="ignore"):
        percent = np.where(difference == 0, 0, 100 * difference / np.abs(baseline))
    gain = np.nan_to_num(percent if better == "higher" else -percent)
    shade = len(style.PERCENT_STEPS) + np.sign(gain) * np.digitize(np.abs(gain), style.PERCENT_STEPS)
    both = [scores.forecasts.index(name) for name in (forecast, scores.run.baseline)]
    trained = np.expand_dims(scores.in_training[both].any(axis=0), -1)
    cells = (percent, shade.astype(np.uint8), (low > 0) | (high < 0), np.broadcast_to(trained, percent.shape))
    return CardRow(scores.variable, *(_cut(own, along, columns) for own in cells))


def _headlines(metrics: list[Scores]) -> Sheet:
    first = metrics[0]
    along, columns = first.main_axis(), _spaced(first, _MOST_HEADLINES)
    alike = [own for own in metrics if (own.groups, own.along("lead")) == (first.groups, first.along("lead"))]
    entries = []
    for scores in alike[:_MOST_HEADLINES]:
        for number, forecast in enumerate(scores.forecasts):
            arrays = [scores.arrays[name][number] for name in ESTIMATE]
            trained = np.broadcast_to(scores.in_training[number, ..., None], arrays[0].shape)
            estimate = (_cut(own, along, columns) for own in (*arrays, trained))
            entries.append(Entry(f"{wording.with_units(scores.label, scores.units)}, {forecast}", *estimate))
    title = wording.variable_title(first.variable)
    table = Table(title, [first.along(along)[at] for at in columns], entries, wide=True)
    return Sheet(title, first.selectors(along), None, [table], **_basis(alike))


def _cut(values: NDArray[Any], along: str, columns: list[int]) -> Varying:
    return varying(values.take(columns, AXES.index(along)), along)


def _difference(scores: Scores, forecast: str) -> Entry:
    name = f"{forecast}, {wording.with_units(scores.variable, scores.units)}"
    return scores.entry(name, scores.forecasts.index(forecast), scores.main_axis(), of=DIFFERENCE)


def _basis(variables: list[Scores]) -> dict[str, Any]:
    each = [scores.basis(scores.main_axis()) for scores in variables]
    return {
        name: Varying(np.concatenate([own[name].values for own in each]), first.by) for name, first in each[0].items()
    }


def _spaced(scores: Scores, most: int) -> list[int]:
    """Evenly spaced columns that end with the last."""
    count = len(scores.along(scores.main_axis()))
    return list(range(count - 1, -1, -count // most))[::-1]

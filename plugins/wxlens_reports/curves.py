"""The view `curve`: against lead, against the group, or with neither as a point for each forecast."""

import dataclasses

import numpy as np

from wxlens.data import Floats
from wxlens_reports import axes
from wxlens_reports.chart import Axis, Entry, Panel, Plot, Sheet, Table, Varying, guide
from wxlens_reports.scores import Scores, varying

_LETTERS_ALONG_AN_AXIS = 50


def curve(scores: Scores, along: str | None = None) -> Sheet:
    along = along or scores.main_axis()
    labels, entries, selectors = scores.along(along), scores.entries(along), scores.selectors(along)
    pairs = list(zip(scores.forecasts, entries, strict=True))
    named: list[str] = []
    if len(labels) == 1:
        names = list(enumerate(scores.forecasts))
        if len(names) * max(map(len, scores.forecasts)) <= _LETTERS_ALONG_AN_AXIS:
            named = scores.forecasts
        ticks = names if named else [(x, "") for x, _ in names]
        axis = Axis("", limits=(-0.6, len(names) - 0.3), ticks=ticks, names=[(x, labels[0]) for x, _ in names])
        series = [scores.series("points", name, np.array([float(x)]), own) for x, (name, own) in enumerate(pairs)]
        ends = np.array(axis.limits)
        selectors = scores.selectors("")
    else:
        x, axis = axes.lead_axis(scores.hours) if along == "lead" else _group_axis(scores)
        series = [scores.series("line", name, x, own) for name, own in pairs]
        ends = np.array([np.nanmin(x), np.nanmax(x)])
        if scores.view.log and along == "lead":
            axis = dataclasses.replace(axis, log=True)
            ends[0] = x[x > 0].min(initial=ends[1])
    series += [
        guide(name, colour, ends, Varying(np.stack([ideal, ideal]), (None, "part")))
        for name, colour, ideal in scores.ideals()
    ]
    least = [
        Entry(title, varying(np.fmin.reduce(scores.arrays[name]), along))
        for name, title in (("cases", "fewest cases"), ("coverage", "least coverage"))
    ]
    return Sheet(
        scores.title,
        selectors,
        Plot([Panel("", axis, series)], Axis(scores.value_title, scores.view.log), unlisted=named),
        [Table(scores.value_title, labels, entries + least)],
        **scores.basis(along),
    )


def _group_axis(scores: Scores) -> tuple[Floats, Axis]:
    title = scores.run.experiment.get("group_by") or "group"
    if title != "start":
        return np.arange(float(len(scores.groups))), axes.named_axis(title, scores.groups, room=76)
    starts = np.array(scores.groups, "datetime64[s]")
    days = (starts - starts[0]) / np.timedelta64(1, "D")
    daily = all(name.endswith("T00:00") for name in scores.groups)
    names = [name.removesuffix("T00:00") if daily else name.replace("T", " ") for name in scores.groups]
    return days, axes.named_axis("time (UTC)" if np.isnan(scores.hours).all() else "start (UTC)", names, days)

"""The charts of a run, in the order in which every report shows them."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import xarray as xr

from wxlens.plugin import Findings, Run
from wxlens_reports import parts, wording
from wxlens_reports.chart import Chart, Sheet
from wxlens_reports.curves import curve
from wxlens_reports.maps import map_sheet
from wxlens_reports.scorecard import opening
from wxlens_reports.scores import Scores, labels_of, view_of
from wxlens_reports.studies import count_maps, study_charts, training_shares

_VIEWS = {"histogram": parts.histogram, "profile": parts.profile, "scatter": parts.scatter}
_PIXELS_IN_A_MAP = (1_000, 1_100_000)


@dataclass(frozen=True)
class Contents:
    opening: Chart | None
    sections: dict[str, list[Chart]]
    """By question."""

    @property
    def charts(self) -> list[Chart]:
        first = [self.opening] if self.opening else []
        return first + [chart for charts in self.sections.values() for chart in charts]


def contents(findings: Findings, map_pixels: float = math.inf) -> Contents:
    """`map_pixels` is shared among all the maps, of which none gets more than a sixth."""
    run = findings.run
    nodes = findings.tree.children.items()
    groups = {str(label): node.to_dataset() for label, node in nodes if node.attrs.get("shown", True)}
    by_case = {label: dataset for label, dataset in groups.items() if label not in findings.figures}
    scored = {label: dataset for label, dataset in by_case.items() if view_of(dataset).kind != "map"}
    maps = sum(math.prod(array.shape[:3]) for label in by_case.keys() - scored for array in groups[label].values())
    maps += sum(map(count_maps, findings.figures.values()))
    pixels = int(min(max(map_pixels / max(maps, 6), _PIXELS_IN_A_MAP[0]), _PIXELS_IN_A_MAP[1]))
    cautions = {label: _caution(dataset, run) for label, dataset in groups.items()}
    sections: dict[str, list[Chart]] = {}
    for label, dataset in groups.items():
        attrs = dataset.attrs
        options = ", ".join(
            f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in json.loads(attrs["options"]).items()
        )
        about = Chart(label, attrs["summary"], attrs["reading"], "variable", {}, label, options, cautions[label])
        sections.setdefault(attrs["question"], []).extend(
            (replace(about, name=name, sheets=sheets) for name, sheets in _sheets(label, dataset, run, pixels))
            if label in by_case
            else study_charts(about, dataset, findings, pixels)
        )
    return Contents(opening(scored, run, cautions), {question: own for question, own in sections.items() if own})


def _sheets(label: str, dataset: xr.Dataset, run: Run, pixels: int) -> Iterator[tuple[str, dict[str, Sheet]]]:
    kind = view_of(dataset).kind
    if kind == "map":
        yield label, {str(name): map_sheet(label, dataset, str(name), run, pixels) for name in dataset.data_vars}
        return
    variables = {name: Scores(label, dataset, name, run) for name in labels_of(dataset, "variable")}
    draw = curve if kind == "curve" else _VIEWS[kind]
    yield label, {name: draw(scores) for name, scores in variables.items()}
    grouped = {name: own for name, own in variables.items() if len(own.groups) > 1 and len(own.hours) > 1}
    if kind == "curve" and grouped:
        yield f"{label} by {run.experiment['group_by']}", {name: curve(own, "group") for name, own in grouped.items()}


def _caution(dataset: xr.Dataset, run: Run) -> str:
    forecasts = [name for name in run.forecasts if "forecast" not in dataset or name in labels_of(dataset, "forecast")]
    sizes = sorted({size for name in forecasts for size in run.forecasts[name].members.values() if size > 1})
    unequal = f"Depends on the number of members, which differs here ({', '.join(map(str, sizes))})"
    shares: Mapping[str, Iterable[float]]
    if "figures" in dataset.attrs:
        shares = training_shares(dataset)
    else:
        variables = labels_of(dataset, "variable") if "variable" in dataset else list(map(str, dataset.data_vars))
        shares = wording.stated_shares(run, forecasts, variables)
    is_unfair = bool(dataset.attrs["depends_on_members"]) and len(sizes) > 1
    return wording.joined(unequal * is_unfair, wording.training_caution(run, shares), by=". ")

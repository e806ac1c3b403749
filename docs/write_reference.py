"""Writes metrics.md and reference.md from the plugins and the schema."""

import inspect
from pathlib import Path

from wxlens.data import QUANTITIES, SourceSpec
from wxlens.data.regions import NAMED_REGIONS
from wxlens.experiment.editors import descriptions
from wxlens.plugin import Metric, Model, Variable
from wxlens.plugin.registry import installed

GENERATED = "Written from the code by `make docs`."
LITERATURE = """\
- The MLGEFS study, the cold-bias study and the GraphDOP study have pages of their own: [ensembles](ensemble-study.md),
  [climate](climate-study.md) and [impact](impact-study.md).
- Allen et al. (2023), doi:10.1137/22M1532184
- Ferro (2014), doi:10.1002/qj.2270
- Gneiting and Raftery (2007), doi:10.1198/016214506000001437
- Hamill (2001), Monthly Weather Review 129, 550-560
- Hogan and Mason (2011), doi:10.1002/9781119960003.ch3
- Hogan et al. (2010), doi:10.1175/2009WAF2222350.1
- Mason and Graham (2002), doi:10.1256/003590002320603584
- Roberts and Lean (2008), doi:10.1175/2007mwr2123.1
- Rodwell et al. (2010), Quarterly Journal of the Royal Meteorological Society

Apart from the three studies, these are given as the `scores` library cites them."""


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def options(model, without=()):
    defaults = model.model_construct().model_dump(mode="json", warnings=False)
    rows = [
        (f"`{name}`", "" if defaults.get(name) in (None, {}, []) else f"`{defaults[name]}`", text)
        for name, text in descriptions(model).items()
        if name not in without
    ]
    return [table(("Option", "Default", "Meaning"), rows)] if rows else []


def bundled(kind):
    registry = installed()
    return {name: plugin for name, plugin in registry.all(kind).items() if "(wxlens " in registry.origins[plugin]}


def entries(plugins, level, without=()):
    return [
        part
        for name, plugin in plugins.items()
        for part in (f"{'#' * level} `{name}`", inspect.cleandoc(plugin.__doc__), *options(plugin, without))
    ]


def metrics_page():
    parts = [
        "# Metrics",
        f"{GENERATED} f is a forecast, xᵢ one of M members and y the truth. "
        "The [conventions](results.md#conventions) hold throughout.",
    ]
    metrics = dict(sorted(bundled(Metric).items(), key=lambda item: not item[1].__module__.startswith("wxlens_scores")))
    for question in dict.fromkeys(metric.question for metric in metrics.values()):
        asked = {name: metric for name, metric in metrics.items() if metric.question == question}
        parts += [f"## {question}", *entries(asked, 3, Metric.model_fields)]
    return [*parts, "## Sources", LITERATURE]


def reference_page():
    parts = ["# Reference", GENERATED, "## Models", *entries(bundled(Model), 3)]
    parts += [
        "## Variables",
        table(
            ("Name", "Quantity", "Unit"),
            ((f"`{q.name}`", q.description + " on levels" * q.on_levels, q.units) for q in QUANTITIES.values()),
        ),
    ]
    parts += ["## Derived variables", "A stored variable is always preferred.", *entries(bundled(Variable), 3)]
    boxes = (
        (f"`{name}`", *("{:g} to {:g}".format(*box[axis]) if box[axis] else "" for axis in ("lat", "lon")))
        for name, box in NAMED_REGIONS.items()
        if "lat" in box
    )
    parts += [
        "## Regions",
        "`extra-tropics` lies poleward of 20°, and `land-without-ice-sheets` lacks Greenland and Antarctica. "
        "Apart from the midlatitudes and the three of the US, the boxes are WeatherBench's.",
    ]
    parts += [table(("Name", "Latitude", "Longitude"), boxes), "## Source keys", *options(SourceSpec)]
    return parts


def pages():
    return {"metrics.md": "\n\n".join(metrics_page()) + "\n", "reference.md": "\n\n".join(reference_page()) + "\n"}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")

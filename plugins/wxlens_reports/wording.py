"""The words and numbers that reports print."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from wxlens.data import QUANTITIES, Floats, split_level
from wxlens.plugin import Run
from wxlens_reports.chart import CardRow, Sheet

SIMULATED = "Simulated data"
MISSING = "–"
MONTH_HOURS = 730


def printable(text: str) -> str:
    """On one line, and without the control characters that XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def joined(*texts: str, by: str = " · ") -> str:
    """Those that are not empty."""
    return by.join(filter(None, texts))


def wrapped(text: str, letters: int) -> list[str]:
    """A number keeps its unit on its line."""
    bound = re.sub(r"(?<=\d) (?=\S)", "\N{NO-BREAK SPACE}", printable(text))
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in textwrap.wrap(bound, letters)]


def brief(text: str, most: int = 40) -> str:
    """For labels in figures, which cannot scroll."""
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def number(value: float, digits: int = 4) -> str:
    """Like `number` in `page/data.js`."""
    if not math.isfinite(value):
        return MISSING
    return (f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e7 else f"{value:.{digits}g}").replace("-", "−")


def percent(value: float) -> str:
    """Like `percent` in `page/data.js`."""
    if math.isnan(value):
        return MISSING
    size = ">999" if abs(value) > 999 else f"{abs(value):.{0 if abs(value) >= 9.95 else 1}f}"
    return ("+" if value > 0 else "−" if value < 0 else "") + size


def card_cells(row: CardRow) -> list[str]:
    """Of a picked row, like `scorecard` in `page/page.js`."""
    cells = zip(row.percent, row.significant, row.in_training, strict=True)
    return [percent(value) + "*" * int(real) + "†" * int(trained) for value, real, trained in cells]


def basis(sheet: Sheet) -> str:
    """What a picked sheet's numbers rest on, like `basis` in `page/data.js`."""
    if sheet.cases is None or not np.isfinite(sheet.cases).any():
        return ""
    cases, coverage = (
        " to ".join(dict.fromkeys(number(extreme(values)) for extreme in (np.nanmin, np.nanmax)))
        for values in (sheet.cases, 100 * sheet.coverage)
    )
    return f"{cases} {'case' if cases == '1' else 'cases'}, coverage {coverage}%"


def with_units(title: str, units: str) -> str:
    if "(" in units:
        return f"{title} [{units}]"
    return f"{title} ({'dimensionless' if units == '1' else units})" if units else title


def marked(text: str, in_training: bool) -> str:
    return f"{text} †" if in_training else text


def axis_name(coordinate: xr.DataArray) -> str:
    name = str(coordinate.name)
    return str(coordinate.attrs.get("long_name") or name.removesuffix("_hours").replace("_", " "))


def array_title(array: xr.DataArray, nameless: str) -> str:
    units = str(array.attrs.get("units", ""))
    return with_units(str(array.attrs.get("long_name") or nameless), "" if units == "1" else units)


def coordinate_labels(coordinate: xr.DataArray) -> list[str]:
    values = coordinate.values
    if coordinate.name == "lead_hours":
        return lead_labels(values.astype(float))
    if values.dtype.kind == "M":
        daily = (values == values.astype("datetime64[D]")).all()
        return [own.replace("T", " ") for own in np.datetime_as_string(values, "D" if daily else "m").tolist()]
    if values.dtype.kind in "iuf":
        units = str(coordinate.attrs.get("units", "1"))
        return [f"{own:.{6 if values.dtype.kind == 'f' else 19}g}{f' {units}' * (units != '1')}" for own in values]
    return [str(own) for own in values]


def threshold_captions(labels: list[str], what: str, units: str) -> list[str]:
    """A threshold that is a number is in its variable's unit."""
    united = what == "threshold" and units not in ("", "1")
    return [f"{own} {units}" if united and re.fullmatch(r"[-−]?[\d.]+", own) else own for own in labels]


def variable_title(variable: str) -> str:
    name, level = split_level(variable)
    if name not in QUANTITIES or QUANTITIES[name].on_levels != (level is not None):
        return variable
    return f"{'' if level is None else f'{level:g} hPa '}{QUANTITIES[name].description} ({variable})"


def failures(run: Run) -> list[str]:
    """One line for each forecast and kind of failure."""
    variables: dict[tuple[str, str], list[str]] = {}
    for name, record in run.forecasts.items():
        for failure in record.failures:
            variables.setdefault((name, failure.message), []).append(failure.variable)
    return [f"{name} ({', '.join(own)}): {message}." for (name, message), own in variables.items()]


def stated_shares(run: Run, forecasts: list[str], variables: list[str]) -> dict[str, list[float]]:
    """By forecast, the shares of case metrics' cases in its training years."""
    return {
        name: [own.share for own in run.forecasts[name].in_training if own.variable in variables] for name in forecasts
    }


def training_caution(run: Run, shares: Mapping[str, Iterable[float]]) -> str:
    return ". ".join(filter(None, (run.training_note(name, own) for name, own in shares.items())))


def forecast_roles(run: Run) -> dict[str, str]:
    """Each forecast's size, and whether it is the baseline or simulated."""
    roles, mixed = {}, not all(record.simulated for record in run.forecasts.values())
    for name, record in run.forecasts.items():
        sizes = " or ".join(map(str, sorted(set(record.members.values()))))
        words = ["single forecast" if sizes == "1" else f"{sizes} members"] if sizes else []
        words += [f"trained on {record.trained_span}"] * bool(record.training_years)
        words += ["baseline"] * (name == run.baseline) + ["simulated"] * (mixed and record.simulated)
        roles[name] = ", ".join(words)
    return roles


def in_months(hours: Floats) -> bool:
    return bool(hours.max() > 0 and (hours % MONTH_HOURS == 0).all())


def lead_labels(hours: Floats) -> list[str]:
    """Empty for data without leads."""
    if in_months(hours):
        return [f"{lead / MONTH_HOURS:g} mo" for lead in hours]
    return ["" if math.isnan(lead) else f"{lead:g} h" for lead in hours]

"""The report's tables as Markdown."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wxlens.plugin import Findings, Run
from wxlens_reports import wording
from wxlens_reports.chart import Card, Chart, Entry, Table
from wxlens_reports.contents import contents
from wxlens_reports.scorecard import SCORECARD
from wxlens_reports.selection import StaticReport

_MOST_LABELS = 64


class Markdown(StaticReport):
    """The scorecard and the tables, as `report.md`."""

    name = "markdown"

    def write(self, findings: Findings, folder: Path) -> None:
        run, shown = findings.run, contents(findings, map_pixels=0)
        self.check_names(findings, shown)
        blocks = list(_heading(run))
        if shown.opening:
            # The scorecard's line explains colours, which Markdown lacks.
            advice = "" if shown.opening.name == SCORECARD else shown.opening.reading
            blocks += [f"## {shown.opening.name}", _prose(advice), *self._tables(shown.opening)]
            blocks.append(_text(shown.opening.caution))
        for question, charts in shown.sections.items():
            if own := [block for chart in charts for block in self._chart(chart)]:
                blocks += [f"## {_text(question)}", *own]
        sources = (source.label + " (simulated)" * source.simulated for source in run.sources)
        blocks += [
            "## Converted or left out",
            _bullets(run.notes or ["Nothing."]),
            "## Sources and versions",
            _bullets(list(sources)),
            _text(", ".join(f"{name} {version}" for name, version in run.versions.items())),
        ]
        (folder / "report.md").write_text("\n\n".join(filter(None, blocks)) + "\n", "utf-8", "replace")

    def _chart(self, chart: Chart) -> list[str]:
        tables = list(self._tables(chart))
        caution = f"**{_text(chart.caution)}.**" if chart.caution else ""
        options = f"Options: {_text(chart.options)}" if chart.options else ""
        about = _prose(f"{chart.summary} {chart.reading}")
        return [f"### {_text(chart.name)}", about, caution, options, *tables] if tables else []

    def _tables(self, chart: Chart) -> Iterator[str]:
        for state in self.states(chart):
            sheet = state.sheet
            facts = (state.subtitle, wording.basis(sheet), sheet.remark)
            title = " · ".join([f"**{_text(sheet.title)}**", *map(_text, filter(None, facts))])
            if isinstance(sheet.picture, Card):
                yield from (title, _card(sheet.picture), _text(sheet.picture.key))
            elif sheet.tables:
                yield from (title, *map(_numbers, sheet.tables))
            elif sheet.picture is None:
                yield title


def _heading(run: Run) -> Iterator[str]:
    yield f"# {_text(run.name)}"
    if run.simulated:
        yield f"**{wording.SIMULATED}.**"
    roles = wording.forecast_roles(run)
    yield _bullets([f"{name}: {own.source}; {roles[name]}" for name, own in run.forecasts.items()])
    if run.truths:
        yield _text(f"Verified against {', '.join(run.truths)}.") + " Brackets hold 95% intervals."
    yield from (f"> **Failure:** {_text(line)}" for line in wording.failures(run))


def _card(card: Card) -> str:
    rows = [["forecast", "variable", *card.columns]]
    for block in card.blocks:
        name = f"{block.forecast} ({block.failed})" if block.failed else block.forecast
        for row in block.rows:
            rows.append([name, row.variable, *wording.card_cells(row)])
    return _grid(rows, 2)


def _numbers(table: Table) -> str:
    def cell(entry: Entry, at: int) -> str:
        value = wording.number(entry.value[at]) + "†" * bool(entry.in_training is not None and entry.in_training[at])
        if entry.low is None or not math.isfinite(entry.low[at]):
            return value
        return f"{value} ({wording.number(entry.low[at])} to {wording.number(entry.high[at])})"

    count = len(table.labels)
    shown = range(0, count, math.ceil(count / _MOST_LABELS))
    rows = [[table.corner, *(entry.name for entry in table.entries)]]
    rows += [[table.labels[at], *(cell(entry, at) for entry in table.entries)] for at in shown]
    grid = _grid(list(zip(*rows, strict=True)) if table.wide else rows, 1)
    return grid if len(shown) == count else f"{grid}\n\n{len(shown)} of {count} rows; results.nc has all."


def _grid(rows: Sequence[Sequence[str]], names: int) -> str:
    header, *body = ([_text(cell) for cell in row] for row in rows)
    rule = ["---"] * names + ["--:"] * (len(header) - names)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def _bullets(lines: Sequence[str]) -> str:
    # A line that begins like a list would become one.
    return "\n".join("- " + re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", _text(line)) for line in lines)


def _prose(text: str) -> str:
    """Keeps simple code spans, which metrics' own descriptions use."""
    return re.sub(r"\\`([\w :.=-]+)\\`", r"`\1`", _text(text))


def _text(text: str) -> str:
    """No markup, HTML, formula or link. An underscore inside a word is none."""
    plain = wording.printable(text).strip().replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", plain)

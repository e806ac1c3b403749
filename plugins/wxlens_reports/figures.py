"""The charts as files for papers and talks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from wxlens.data import parallel_map
from wxlens.plugin import Findings
from wxlens_reports import wording
from wxlens_reports.chart import Chart, Page
from wxlens_reports.contents import Contents, contents
from wxlens_reports.selection import StaticReport

if TYPE_CHECKING:
    from wxlens_reports.drawing import Drawing


class Figures(StaticReport):
    """Each chart as a file in `figures/`."""

    name = "figures"

    format: Literal["png", "pdf", "svg"] = "png"
    dpi: int = Field(200, ge=30, le=1200)

    def write(self, findings: Findings, folder: Path) -> None:
        from wxlens_reports.drawing import save

        shown, taken = contents(findings), set[str]()
        self.check_names(findings, shown)
        (folder / "figures").mkdir(exist_ok=True)
        files = [
            (page, folder / "figures" / f"{_free_name(words, taken)}.{self.format}")
            for words, page in self._pages(findings, shown, shown.charts)
        ]
        parallel_map(lambda file: save(*file, self.dpi), files, most_at_once=2)

    def draw(self, findings: Findings) -> Sequence["Drawing"]:
        """The charts of the `metrics`, or without any the scorecard."""
        from wxlens_reports.drawing import draw

        shown = contents(findings)
        self.check_names(findings, shown)
        charts = [chart for chart in shown.charts if (chart is shown.opening) != bool(self.metrics)]
        return [draw(page) for _, page in self._pages(findings, shown, charts)]

    def _pages(self, findings: Findings, shown: Contents, charts: list[Chart]) -> Iterator[tuple[list[str], Page]]:
        """Each after the words that name it."""
        simulated = wording.SIMULATED.lower() if findings.run.simulated else ""
        for chart in charts:
            for state in self.states(chart):
                if state.sheet.picture is None:
                    continue
                footer = [wording.joined(wording.basis(state.sheet), state.sheet.remark, chart.caution)]
                if chart is shown.opening:
                    footer += wording.failures(findings.run)
                subtitle = wording.joined(state.subtitle, simulated)
                words = [*(chart.name.split(": ") if chart.metric else [chart.name.lower()]), *state.labels]
                yield words, Page(state.sheet, subtitle, footer)


def _free_name(words: list[str], taken: set[str]) -> str:
    """Safe on every file system, including those that ignore case."""
    spelt = (word.replace(">", "gt").replace("<", "lt") for word in words)
    slugs = (re.sub(r"[^A-Za-z0-9_.-]+|\.\.+", "-", word)[:40].lstrip(".").rstrip("-.") for word in spelt)
    stem = name = "_".join(slug or "-" for slug in slugs)[:150]
    copies = 1
    while name.lower() in taken:
        copies += 1
        name = f"{stem}_{copies}"
    taken.add(name.lower())
    return name

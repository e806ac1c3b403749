"""The charts as files for papers and talks."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from wxlens.plugin import Findings
from wxlens_reports import wording
from wxlens_reports.contents import contents
from wxlens_reports.selection import StaticReport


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
        simulated = wording.SIMULATED.lower() if findings.run.simulated else ""
        for chart in shown.charts:
            for state in self.states(chart):
                if state.sheet.picture is None:
                    continue
                stem = _free_name(
                    [*(chart.name.split(": ") if chart.metric else [chart.name.lower()]), *state.labels], taken
                )
                facts = [wording.basis(state.sheet), state.sheet.remark, chart.caution]
                footer = [" · ".join(filter(None, facts))]
                if chart is shown.opening:
                    footer += wording.failures(findings.run)
                subtitle = " · ".join(filter(None, [state.subtitle, simulated]))
                save(state.sheet, subtitle, footer, folder / "figures" / f"{stem}.{self.format}", self.dpi)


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

"""The report as one page that works offline."""

import functools
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wxlens.plugin import Findings, Report
from wxlens_reports import style, wording
from wxlens_reports.contents import contents
from wxlens_reports.packing import pack

_PAGE = files("wxlens_reports") / "page"
_SCRIPTS = ("data.js", "plots.js", "atlas.js", "page.js")
_MAP_PIXELS = 1_800_000  # 4.8 MB of the page.


class Html(Report):
    """One interactive page that works offline."""

    name = "html"

    def write(self, findings: Findings, folder: Path) -> None:
        run, shown = findings.run, contents(findings, _MAP_PIXELS)
        page = _template().generate(
            run=run,
            contents=shown,
            looks=style.looks(run),
            roles=wording.forecast_roles(run),
            failures=wording.failures(run),
            simulated=wording.SIMULATED if run.simulated else "",
            charts=pack(shown.charts),
            styles=(_PAGE / "report.css").read_text("utf-8"),
            scripts=[_plotly(), *((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)],
        )
        with (folder / "report.html").open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(page)


@functools.cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string((_PAGE / "report.html.j2").read_text("utf-8"))


def _plotly() -> str:
    """Found without importing plotly, which is slow."""
    package = find_spec("plotly")
    assert package is not None
    assert package.origin is not None
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")

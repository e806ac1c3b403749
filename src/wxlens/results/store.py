"""Results, in memory and to and from an output folder."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
import xarray as xr

from wxlens.data import InputError
from wxlens.data.paths import user_path
from wxlens.plugin import Findings, Report, Run
from wxlens.plugin.outcome import Figure
from wxlens.results import notebook
from wxlens.results.figures import figures_in
from wxlens.results.folder import TABLE, TREE, drafting, publish, stored_run
from wxlens.results.netcdf import read_groups, write_tree
from wxlens.results.own_tables import Tables
from wxlens.results.table import score_table, training_shares, write_table
from wxlens.results.tree import Group


class Results:
    def __init__(self, groups: Mapping[str, Group], run: Run, tables: Tables | None = None) -> None:
        self._groups = groups
        self.run = run
        """`run.json`."""
        self.table = score_table(groups)
        """`scores.csv` as a DataFrame."""
        self.tables = Tables.of(groups) if tables is None else tables
        """The metrics' own tables, by their files' names without the ending."""
        run.tables = self.tables.records

    @cached_property
    def tree(self) -> xr.DataTree:
        """`results.nc` as a DataTree."""
        run = self.run
        attrs = {"name": run.name, "format_version": run.format_version, "simulated": int(run.simulated)}
        root = xr.Dataset(attrs=attrs)
        return xr.DataTree(root, {label: xr.DataTree(group.dataset()) for label, group in self._groups.items()})

    @cached_property
    def in_training(self) -> pd.Series:
        """For each row of `table`, the share of cases whose valid times fall in the forecast's training years."""
        return pd.Series(training_shares(self._groups, self.run), name="in_training")

    @cached_property
    def figures(self) -> dict[str, list[Figure]]:
        """Those of each series or model metric, by its label."""
        return {label: figures_in(own.dataset()) for label, own in self._groups.items() if "figures" in own.attrs}

    @property
    def _findings(self) -> Findings:
        return Findings(self.table, self.tree, self.run, self.figures, self.tables)

    @classmethod
    def load(cls, folder: Path | str) -> "Results":
        folder = user_path(folder)
        run = stored_run(folder)
        return cls(read_groups(folder / TREE), run, Tables(run.tables, folder))

    def save(self, folder: Path | str, reports: Sequence[Report] = (), only_reports: bool = False) -> list[Path]:
        """A report that fails costs no result: the rest is saved, and then its error is raised."""
        try:
            return self._replace(user_path(folder), reports, only_reports)
        except Exception as error:
            if only_reports or not reports:
                raise
            self._replace(user_path(folder), (), only_reports=False)
            if isinstance(error, InputError):
                raise InputError(f"{error} The scores are saved in {folder}; `wxlens report` draws them.") from None
            raise

    def _replace(self, folder: Path, reports: Sequence[Report], only_reports: bool) -> list[Path]:
        with drafting(folder) as draft:
            for report in reports:
                report.write(self._findings, draft)
            if not only_reports:
                write_table(self.table, draft / TABLE)
                write_tree(self.tree, draft / TREE)
                self.tables.write(draft)
            return publish(draft, folder, self.run, keep_earlier=only_reports)

    def plot(self, metric: str | None = None, **choices: object) -> notebook.Gallery:
        """A metric's charts, or else the scorecard, as a list of matplotlib figures that a notebook shows.

        `choices` are `variable`, `region`, `group`, `lead`, `part` and a figure's own dimensions. Each takes one
        value, a list or `all`.
        """
        return notebook.plot(self._findings, metric, choices)

    def _repr_html_(self) -> str:
        return notebook.as_html(self.table, self.in_training, self.run)

    def __repr__(self) -> str:
        return f"Results of {self.run.name}{' (simulated data)' if self.run.simulated else ''}\n{self.table}"

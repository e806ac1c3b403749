"""Results, and the output folder that holds them. wxlens replaces only files that it wrote itself."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
import xarray as xr
from pydantic import ValidationError

from wxlens.data import InputError
from wxlens.data.errors import listing
from wxlens.data.paths import user_path
from wxlens.plugin import Findings, Report, Run
from wxlens.plugin.outcome import Figure
from wxlens.plugin.report import FORMAT_VERSION
from wxlens.results.figures import figures_in
from wxlens.results.own_tables import Tables
from wxlens.results.table import score_table, training_shares, write_table
from wxlens.results.tree import Group

_MANIFEST, _TABLE, _TREE = "run.json", "scores.csv", "results.nc"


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
        root = xr.Dataset(
            attrs={"name": run.name, "format_version": run.format_version, "simulated": int(run.simulated)}
        )
        return xr.DataTree(root, {label: xr.DataTree(group.dataset()) for label, group in self._groups.items()})

    @cached_property
    def in_training(self) -> pd.Series:
        """For each row of `table`, the share of cases whose valid times fall in the forecast's training years."""
        return pd.Series(training_shares(self._groups, self.run), name="in_training")

    @cached_property
    def figures(self) -> dict[str, list[Figure]]:
        """Those of each series or model metric, by its label."""
        return {label: figures_in(own.dataset()) for label, own in self._groups.items() if "figures" in own.attrs}

    @classmethod
    def load(cls, folder: Path | str) -> "Results":
        folder = user_path(folder)
        run = _read_manifest(folder)
        if run is None:
            raise InputError(f"{folder} holds no wxlens results: it has no {_MANIFEST} that wxlens wrote.")
        try:
            with xr.open_datatree(folder / _TREE, engine="netcdf4", decode_timedelta=False) as stored:
                groups = {label: Group.of(group.to_dataset()) for label, group in stored.children.items()}
        except OSError as error:
            raise InputError(f"Cannot read {folder / _TREE}: {error.strerror}. Run the experiment again.") from None
        return cls(groups, run, Tables(run.tables, folder))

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
        """Everything is written beside the folder's content first, so that a failure leaves that whole."""
        own = check_folder(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".wxlens-") as name:
                draft = Path(name)
                for report in reports:
                    report.write(Findings(self.table, self.tree, self.run, self.figures, self.tables), draft)
                if not only_reports:
                    write_table(self.table, draft / _TABLE)
                    self.tree.to_netcdf(draft / _TREE, engine="netcdf4")
                    self.tables.write(draft)
                files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
                _refuse_foreign(folder, files, own)
                self.run.files = sorted({*files, _MANIFEST, *(own if only_reports else ())})
                (draft / _MANIFEST).write_text(self.run.model_dump_json(indent=2), "utf-8")
                for file in (_MANIFEST, *files):
                    (folder / file).parent.mkdir(parents=True, exist_ok=True)
                    (draft / file).replace(folder / file)
                for stale in own - set(self.run.files):
                    (folder / stale).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write the results into {folder}: {error.strerror or error}.") from None
        return [folder / file for file in (*files, _MANIFEST)]

    def __repr__(self) -> str:
        return f"Results of {self.run.name}{' (simulated data)' if self.run.simulated else ''}\n{self.table}"


def _read_manifest(folder: Path) -> Run | None:
    try:
        document = json.loads((folder / _MANIFEST).read_bytes())
        if "wxlens" in document["versions"] and document["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} was written by a later wxlens ({document['versions']['wxlens']}). Upgrade to open it."
            )
        return Run.model_validate(document)
    except (OSError, ValidationError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        return None


def check_folder(folder: Path) -> set[str]:
    """The files in an output folder that wxlens wrote. Refuses one where it would have to replace others."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"The output {folder} cannot be a folder, as a file is in the way. Choose another.")
    run = _read_manifest(folder)
    own = {file for file in run.files if (folder / file).resolve().is_relative_to(folder.resolve())} if run else set()
    _refuse_foreign(folder, [_TABLE, _TREE, *([] if run else [_MANIFEST])], own)
    return own


def _refuse_foreign(folder: Path, files: Sequence[str], own: set[str]) -> None:
    if foreign := [file for file in files if file not in own and (folder / file).exists()]:
        raise InputError(
            f"{folder} holds {listing(foreign)}, which wxlens did not write and will not replace. "
            "Choose another output folder."
        )

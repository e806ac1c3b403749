"""An archive of netCDF files, one for a start or a stretch of time. One shows what it holds, and each opens on need."""

import numpy as np

from wxlens.data.cache import Recent
from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field, find_rows
from wxlens.data.grids.base import Indices, Values
from wxlens.data.options import Description
from wxlens.data.readers.dataset import read_dataset
from wxlens.data.remote.archive import Archive, Wanted, first_found, none_found
from wxlens.data.remote.journal import LACKING, Journal
from wxlens.data.remote.netcdf import open_netcdf
from wxlens.data.remote.objects import RemoteFile
from wxlens.data.remote.transport import overlapped_map
from wxlens.data.source import GriddedSource, Provenance, Source
from wxlens.data.times import format_time

_FILES_KEPT = 64


class NetcdfArchive(Source):
    def __init__(
        self, journal: Journal, archive: Archive, description: Description, wanted: Wanted, origin: Provenance
    ) -> None:
        self._journal, self._archive, self._description = journal, archive, description
        self._files = Recent[GriddedSource | None](_FILES_KEPT)
        starts = archive.present(archive.starts(wanted, origin.label), wanted, journal, origin.label)
        self._cases = cases = archive.cases(starts)
        rows = np.searchsorted(cases.init, np.concatenate(list(archive.samples(starts, wanted))))
        tried = list(dict.fromkeys(self._ending(cases[row : row + 1]) for row in rows))
        found = first_found(lambda ending: ending if journal.has(ending) else None, tried)
        if not (sample := found and self._file(found)):
            raise none_found(origin.label, [journal.url + ending for ending in tried])
        self._sample = sample
        super().__init__(origin, sample.left_out)

    @property
    def names(self) -> list[str]:
        return self._sample.names

    def _ending(self, case: Cases) -> str:
        init, lead = int(case.init[0]), int(case.lead[0])
        return next(self._archive.holding(init, lead)).ending(init, lead)

    def _file(self, ending: str) -> GriddedSource | None:
        def open_it() -> GriddedSource | None:
            if (file := RemoteFile.open(self._journal.address(ending))) is None:
                self._journal.note(ending, LACKING)
                return None
            self._journal.note(ending, file.version)
            contents = read_dataset(open_netcdf(file), str(file), self._description)
            return GriddedSource(contents, self._description, Provenance(str(file)))

        return self._files.get(ending, open_it)

    def _build(self, name: str) -> Field:
        model = self._sample.field(name)
        if model.cycle is not None:
            return model
        if model.cases.has_leads != self._cases.has_leads:
            raise InputError(f"{model.origin} has {model.cases}. Its entry's `leads` must be those in the files.")
        cases = self._cases
        if model.cases.span.any():
            like = find_rows([model.cases.lead], [cases.lead])
            cases = cases[like >= 0].with_span(model.cases.span[like[like >= 0]])

        def read(rows: Indices) -> Values:
            return np.stack(overlapped_map(lambda row: self._read(model, cases[row : row + 1]), rows.tolist()))

        return model.view(cases=cases, read=read)

    def _read(self, model: Field, case: Cases) -> Values:
        file = self._file(self._ending(case))
        if file is not None and (model.name in file or model.name in file.left_out):
            field = file.field(model.name)
            reorder = field.grid.reordering(model.grid)
            if reorder is None or (field.members, field.units) != (model.members, model.units):
                raise InputError(f"{file.label} has {model.name} on another grid, members or unit than {model.origin}.")
            if case.has_leads and case.init[0] not in field.cases.init:
                raise InputError(f"{file.label} should start at {format_time(case.init[0])}, but has {field.cases}.")
            if (row := find_rows(field.cases.columns, case.columns))[0] >= 0:
                return np.asarray(reorder(field.read(row))[0])
        return np.full((len(model.members), model.grid.size), np.nan, np.float32)

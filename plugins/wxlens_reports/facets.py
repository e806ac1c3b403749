"""How a figure's dimensions become panels and selectors."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.plugin import Figure
from wxlens_reports import style, wording
from wxlens_reports.chart import Atlas, Plot, Selector, Sheet, Table, Varying
from wxlens_reports.scores import lead_selector

_MOST_PANELS = 12
_MOST_COLUMNS = 4
_LETTERS_ON_A_SCALE = 24
_LETTERS_ACROSS = 136


class Facets:
    """`together` are the dimensions that are drawn in one panel, beside those on its axes."""

    def __init__(self, figure: Figure, marked: Collection[str], together: Sequence[str] = ()) -> None:
        self.figure, self._marked = figure, marked
        values = figure.values
        self.together = [dim for dim in together if dim in values.dims and dim not in figure.drawn]
        free = [str(dim) for dim in values.dims if dim not in (*self.together, *figure.drawn)]
        self._panels = [dim for dim in figure.panels if dim in free]
        while math.prod(values.sizes[dim] for dim in self._panels) > _MOST_PANELS:
            self._panels.pop()
        self._chosen = [dim for dim in free if dim not in self._panels]
        self.selectors = [self._selector(dim) for dim in self._chosen]
        self.by = tuple(selector.name for selector in self.selectors)
        self.names = self.combinations(self._panels)
        """Of the panels."""

    def _selector(self, dim: str) -> Selector:
        coordinate = self.figure.values[dim]
        if dim == "lead_hours":
            return lead_selector(coordinate.values.astype(float))
        labels = wording.coordinate_labels(coordinate.drop_attrs())
        title = wording.array_title(coordinate, wording.axis_name(coordinate))
        return Selector(dim, title, labels, captions=self.labels(dim))

    def labels(self, dim: str) -> list[str]:
        """Each says by itself what it is."""
        coordinate = self.figure.values[dim]
        labels = wording.coordinate_labels(coordinate)
        if dim == "forecast":
            return [wording.marked(label, label in self._marked) for label in labels]
        if coordinate.dtype.kind in "UM":
            return labels
        return [label and f"{wording.axis_name(coordinate)} {label}" for label in labels]

    def combinations(self, dims: Sequence[str]) -> list[str]:
        return [", ".join(filter(None, own)) for own in itertools.product(*map(self.labels, dims))]

    def arranged(self, array: xr.DataArray, drawn: bool = True) -> NDArray[Any]:
        """`[panel, *selectors, *together, *drawn]`, or without the last two."""
        inner = (*self.together, *self.figure.drawn) if drawn else ()
        sizes = {dim: self.figure.values.sizes[dim] for dim in (*self._panels, *self._chosen, *inner)}
        values: NDArray[Any] = array.variable.to_base_variable().set_dims(sizes).values
        return values.reshape(-1, *values.shape[len(self._panels) :])

    def columns(self, most: int) -> int:
        """Two dimensions make rows and columns, where they fit."""
        counts = [count for dim in self._panels if (count := self.figure.values.sizes[dim]) > 1]
        if len(counts) > 1 and counts[-1] <= min(most + 1, _MOST_COLUMNS):
            return counts[-1]
        return style.panel_columns(len(self.names), most)

    def titles(self, columns: int) -> NDArray[np.str_]:
        """`[panel, *selectors]`: the name, and on further lines the caption."""
        captions = self.arranged(xr.DataArray("") if self.figure.captions is None else self.figure.captions, False)
        letters = _LETTERS_ACROSS // max(columns, 2)
        titles = [
            "\n".join([wording.printable(name), *wording.wrapped(str(own), letters)])
            for name, panel in zip(self.names, captions, strict=True)
            for own in np.ravel(panel)
        ]
        return np.reshape(titles, captions.shape)

    def varying(self, values: NDArray[Any]) -> Varying:
        """From `[*selectors, ...]`."""
        values = np.asarray(values)
        return Varying(values, (*self.by, *[None] * (values.ndim - len(self.by))))

    @property
    def scale_title(self) -> str:
        """A long name that the sheet's title repeats leaves just the unit."""
        attrs = self.figure.values.attrs
        repeats = attrs.get("long_name") == self.figure.title and len(self.figure.title) > _LETTERS_ON_A_SCALE
        units = str(attrs.get("units", ""))
        return units * (units != "1") if repeats else self.value_title

    @property
    def value_title(self) -> str:
        return wording.array_title(self.figure.values, "value")

    def sheet(self, picture: Plot | Atlas, tables: Sequence[Table] = (), remark: str = "") -> Sheet:
        figure = self.figure
        title = wording.joined(figure.title, wording.variable_title(figure.variable), by=": ")
        return Sheet(title, self.selectors, picture, tables, remark=wording.joined(figure.remark, remark))

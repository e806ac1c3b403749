"""The counterparts of the paper's Figures 3 to 7."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import xarray as xr

from wxlens.plugin import Bars, Cloud, Figure, HeatMap, Kind, Map, Probe
from wxlens_sensitivity.book import STATISTICS, Book
from wxlens_sensitivity.labelling import by_probe, families
from wxlens_sensitivity.selection import shown, weather

_LONG_NAMES = {
    "share": "share of the impact",
    "total": "total impact",
    "mean": "mean impact of one value",
    "beneficial": "values that helped",
    "count": "values",
}


def bars(books: Mapping[Probe, Book]) -> Iterator[Figure]:
    for name, long_name in _LONG_NAMES.items():
        arrays = {probe: book.arrays(*STATISTICS[name], long_name, [book.whole]) for probe, book in books.items()}
        value, low, high = (
            by_probe({probe: own[at].squeeze("norm", drop=True) for probe, own in arrays.items()}) for at in range(3)
        )
        yield Bars(
            "by_type",
            value,
            title=f"Impact of each data type on {_error(books)}",
            reading="Data with a negative impact reduce the error. The shares add up to −100%.",
            variable=name,
            x="data_type",
            low=low,
            high=high,
            ideal=50 if name == "beneficial" else None,
        )


def matrix(books: Mapping[Probe, Book], order: Callable[[Probe], Sequence[str]]) -> Iterator[Figure]:
    arrays = {}
    for probe, book in books.items():
        parts = {norm.variable for norm in book.norms} - {book.whole}
        if rows := [name for name in order(probe) if name in parts]:
            arrays[probe] = book.arrays(*STATISTICS["share"], _LONG_NAMES["share"], rows)[0]
    if arrays:
        yield HeatMap(
            "matrix",
            by_probe(arrays),
            title="Impact of each data type on the error of each",
            reading="A row is one error norm. Blue data types reduce that error, and red ones add to it.",
            x="data_type",
            y="norm",
            signed=True,
            panels=("lead_hours",),
        )


def details(books: Mapping[Probe, Book], show: Sequence[str] | None, least: int) -> Iterator[Figure]:
    """Maps, and impact against innovation, of a few data types."""
    for ending, probes in families(books).items():
        own, least_here = {probe: books[probe] for probe in probes}, 1 if probes[0].grid else least
        kinds = {kind.name: kind for probe in probes for kind in _shown(probe, books[probe], show)}.values()
        places = sorted({place for book in own.values() for place in book.verifying})
        for kind in kinds:
            shares = by_probe({probe: book.spread.shares(book.wholes, kind, least_here) for probe, book in own.items()})
            if np.isnan(shares).all():
                probes[0].note(f"no map of the impact of {kind.name}: no cell has `min_count: {least}` values")
                continue
            yield Map(
                f"map{ending}",
                shares,
                title=f"Where the impact on {_error(own)} comes from",
                reading="Data in blue cells reduce the error, and data in red cells add to it.",
                variable=kind.name,
                panels=_panels(shares),
                remark=f"Cells with at least {least} values" * (least_here > 1),
                signed=True,
                places=places,
            )
        for kind in kinds:
            clouds = {probe: book.spread.cloud(book.wholes, kind) for probe, book in own.items()}
            x, y = (by_probe({probe: pair[axis] for probe, pair in clouds.items()}) for axis in range(2))
            yield Cloud(
                f"innovations{ending}",
                y,
                title=f"Innovation against impact on {_error(own)}",
                reading="Larger surprises have larger impacts. A lopsided cloud points to a bias of the model or data.",
                variable=kind.name,
                panels=_panels(y),
                x=x,
            )


def _shown(probe: Probe, book: Book, show: Sequence[str] | None) -> list[Kind]:
    totals = book.estimate(book.wholes[0], STATISTICS["total"][0]).value
    return shown(weather(probe), show, totals)


def _panels(values: xr.DataArray) -> list[str]:
    return [dim for dim in ("lead_hours", "forecast") if values.sizes[dim] > 1]


def _error(books: Mapping[Probe, Book]) -> str:
    whole = next(iter(books.values())).whole
    return "the whole error" if whole == "all" else f"the error of {whole}"

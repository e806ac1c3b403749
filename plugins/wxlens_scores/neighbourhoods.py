"""A score that forgives events for being slightly out of place."""

import functools
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from wxlens.data import Floats, Grid, Indices, ProjectedGrid, RegularGrid, parallel_map
from wxlens.plugin import Block, NotApplicable, Subject, Sums, View, read_only
from wxlens_scores import questions
from wxlens_scores.events import events, members_present
from wxlens_scores.thresholds import Several, ThresholdMetric


@functools.lru_cache(maxsize=4)
def _image(grid: Grid) -> tuple[Indices, bool]:
    """The points `[row, column]` as they adjoin on the earth, and whether the rows go round it."""
    if isinstance(grid, ProjectedGrid):
        return read_only(np.arange(grid.size).reshape(grid.shape)), False
    if not isinstance(grid, RegularGrid):
        raise NotApplicable("needs a grid of rows and columns, such as `grid: DEGREES` gives")
    rows = [grid.row(row)[1][grid.lon_axis.order] for row in grid.lat_axis.order]
    return read_only(np.stack(rows)), grid.lon_axis.closed


def _shared_points(block: Block) -> NDArray[np.bool_]:
    """As `block.scored`, but also outside the regions, where neighbourhoods reach."""
    if block.zones.in_any_region.all():
        return block.scored
    shared = block.scored & (members_present(block) > 0)
    for peer in block.peers.values():
        present = members_present(peer) > 0
        shared &= present | ~peer.totals.weight.any(axis=1, keepdims=True)
    return shared


class FractionsSkillScore(ThresholdMetric):
    """Fractions skill score, by the width of the neighbourhood.

    1 − mean((f − o)²) / (mean(f²) + mean(o²)), where f and o are the forecast and observed shares of the points with
    the event in the square about each point. An ensemble's f pools its members. A square holds only the points that
    have values, reaches beyond a region, and wraps round a global grid. The part `T:W` is for threshold T and width W.

    Source: Roberts and Lean (2008).
    """

    name = "fss"
    question = questions.EVENTS
    reading = "1 is perfect. Events are placed usefully from about the width at which the line passes 0.5."
    view = View("profile", x_label="width of the neighbourhood (grid points)", series_label="threshold")
    better = "higher"
    limits = (0, 1)
    depends_on_members = True

    windows: Annotated[Several[Annotated[int, Field(ge=1, le=99_999)]], Field(min_length=1)] = (1, 3, 5, 9, 17)
    """The widths of the squares, in points of the grid that is scored on. They must be odd."""

    @field_validator("windows")
    @classmethod
    def _centred(cls, widths: tuple[int, ...]) -> tuple[int, ...]:
        if not all(width % 2 for width in widths):
            raise ValueError("widths must be odd, so that each square has a middle point")
        return widths

    def check(self, subject: Subject) -> None:
        _image(subject.grid)
        super().check(subject)

    def parts(self, subject: Subject) -> list[str]:
        return [f"{name}:{width}" for name in self.series(subject) for width in self.windows]

    def sums(self, block: Block) -> Sums:
        from wxlens_scores.kernels import neighbourhood_shares

        image, periodic = _image(block.grid)
        shared, products, found = _shared_points(block), [], events(block, self.resolved(block.subject))
        for event in found:
            known = shared & ~event.undefined
            probability = np.divide(event.forecast * known, np.maximum(event.members, 1), dtype=np.float32)
            fields = read_only(probability), read_only(event.observed & known), read_only(known)

            def at_width(width: int, fields: tuple[Any, Any, Any] = fields) -> Floats:
                forecast, observed = np.empty((2, *block.truth.shape), np.float32)
                neighbourhood_shares(*fields, image, periodic, width // 2, forecast, observed)
                return block.comoments(forecast, observed)[..., 3:]

            products += parallel_map(at_width, self.windows)
        area = block.totals.weight
        if all(event.undefined.any() for event in found):
            area = block.sums(known=(~found[0].undefined).astype(np.float32))["known"]
        return {"products": np.stack(products, axis=2), "area_kept": area}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        forecast, observed, both = np.moveaxis(sums["products"], -1, 0)
        score: Floats = 2 * both / (forecast + observed)
        return score

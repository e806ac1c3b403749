"""Reading the blocks of all forecasts for some cases, and putting them on the same points."""

from collections.abc import Callable, Collection, Set
from typing import Any

import cachetools
import numpy as np
from numpy.typing import NDArray

from wxlens.data import Indices, Values
from wxlens.engine.reliance import Reliance, rely
from wxlens.engine.subjects import Comparison
from wxlens.plugin import Block, Summary

KEPT_BYTES = 256 << 20
"""How much a task keeps of what it has read, if its metrics look at several variables together."""

Blocks = dict[str, Block]
"""By forecast."""


class BlockReader:
    """One task's reading. Only its own thread uses it."""

    def __init__(self, keep: bool) -> None:
        self._kept = cachetools.LRUCache[Any, Values](KEPT_BYTES * keep, getsizeof=lambda values: values.nbytes)

    def _once(self, key: Any, read: Callable[[Indices], Values], rows: Indices) -> Values:
        if key in self._kept:
            return self._kept[key]
        values = read(rows)
        if values.nbytes <= self._kept.maxsize:
            self._kept[key] = values
        return values

    def read(self, comparison: Comparison, rows: Indices, forecasts: Collection[str], needs: Set[Summary]) -> Blocks:
        """Each against its own truth."""
        cases = comparison.cases[rows]
        place = (comparison.variable, comparison.zones.grid, cases.init.tobytes(), cases.lead.tobytes())
        truths: dict[int, Values] = {}
        blocks = {}
        for name, subject in comparison.subjects.items():
            if name in forecasts:
                if id(subject.truth) not in truths:
                    truths[id(subject.truth)] = self._once((*place, name, "truth"), subject.read_truth, rows)
                values = self._once((*place, name), subject.read_forecast, rows)
                blocks[name] = Block(subject, rows, values, truths[id(subject.truth)], subject.zones, needs)
        return blocks


def gaps(block: Block) -> NDArray[np.bool_]:
    """The regions' points `[case, point]` that have a truth but no member."""
    lacking: NDArray[np.bool_] = np.isfinite(block.truth) & ~block.scored & block.zones.in_any_region
    return lacking


def has_values(block: Block) -> NDArray[np.bool_]:
    return np.asarray(block.totals.weight.any(axis=1))


def on_same_points(blocks: Blocks, also: Collection[Block] = ()) -> Blocks:
    """Without the points that any of them, or of `also`, lacks. A case with none is left to the merge."""
    everyone = [*blocks.values(), *also]
    truths = {id(block.truth): block.truth for block in everyone}
    lacking = [~np.isfinite(truth) for truth in truths.values()] if len(truths) > 1 else []
    lacking += [
        gaps(block) & has_values(block)[:, None]
        for block in everyone
        if len(everyone) > 1 and block.totals.missing.any()
    ]
    if not lacking:
        return blocks
    anywhere = np.logical_or.reduce(lacking)
    return {
        name: block.with_values(block.forecast, np.where(anywhere, np.nan, block.truth))
        if (anywhere & block.scored).any()
        else block
        for name, block in blocks.items()
    }


class CompanyLacking(BaseException):
    """A metric looks at forecasts that were not read, as their own sums are known. No metric should catch it."""


class Company:
    """The blocks that a metric can reach from one: the other forecasts', and other variables' when asked for."""

    def __init__(self, reader: BlockReader, comparison: Comparison, blocks: Blocks, whole: bool) -> None:
        self._reader, self._comparison, self._own, self._whole = reader, comparison, blocks, whole
        self._by_variable = {comparison.variable: blocks}
        for block in blocks.values():
            block.company = self

    def __call__(self, variable: str) -> Blocks:
        rely(Reliance.COMPANY)
        if not self._whole:
            raise CompanyLacking
        if variable not in self._by_variable:
            first = next(iter(self._own.values()))
            blocks = self._reader.read(self._comparison.sibling(variable), first.rows, self._own, first.needs)
            self._by_variable[variable] = on_same_points(blocks, self._own.values())
            for block in self._by_variable[variable].values():
                block.company = self
        return self._by_variable[variable]

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        """Blocks that refer to each other would keep their arrays until the garbage collector comes round."""
        self._by_variable, self._own = {}, {}

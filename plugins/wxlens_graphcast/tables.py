"""Keeping what depends on the weights and the graph but not on the weather, within one budget for the process."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from wxlens_graphcast.blocks import Blocks

BUDGET_BYTES = 1 << 30
"""Enough for one GraphCast_small. The first to come keep their room: an ensemble's members step in turn, and would
each evict what the next one needs."""

Rows = Callable[[slice], Tensor]
"""Gives the values of a run of edges. They must not be written to."""


@dataclass
class _Kept:
    setting: tuple[object, ...]
    weights: list[Tensor]
    tables: dict[str, Tensor] = field(default_factory=dict)


_KEPT: WeakKeyDictionary[nn.Module, _Kept] = WeakKeyDictionary()
_LOCK = threading.RLock()


def kept_bytes() -> int:
    with _LOCK:
        return sum(tensor.nbytes for kept in _KEPT.values() for tensor in (*kept.weights, *kept.tables.values()))


class Tables:
    """A network's tables, for one step. `weights` and `graph` are all that they may be computed from."""

    def __init__(self, network: nn.Module, weights: Sequence[Tensor], graph: object) -> None:
        device = weights[0].device
        autocast = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        self._network, self._weights, self._setting = network, weights, (graph, device, weights[0].dtype, autocast)
        # torch.func puts other tensors in the parameters' place, to differentiate by them.
        self._constant = all(
            isinstance(weight, nn.Parameter) and not (weight.requires_grad and torch.is_grad_enabled())
            for weight in weights
        )
        with _LOCK:
            if (kept := _KEPT.get(network)) and not (self._constant and self._matches(kept)):
                del _KEPT[network]

    def keep(self, name: str, blocks: Blocks, compute: Rows) -> Rows:
        """`compute`, or the look-up of its results if they are constant and there is room for them."""
        if not self._constant:
            return compute
        with _LOCK, torch.inference_mode(False), torch.no_grad():
            kept = _KEPT.get(self._network)
            if kept is None or name not in kept.tables:
                row, edges = compute(slice(0, 1)), len(blocks.features)
                copies = 0 if kept else sum(weight.nbytes for weight in self._weights)
                if kept_bytes() + copies + edges * row.nbytes > BUDGET_BYTES:
                    return compute
                table = row.new_empty(edges, *row.shape[1:])
                for block in blocks.each:
                    table[block.edges] = compute(block.edges)
                kept = _KEPT[self._network] = kept or _Kept(self._setting, [each.clone() for each in self._weights])
                kept.tables[name] = table
            return kept.tables[name].__getitem__

    def _matches(self, kept: _Kept) -> bool:
        # By value, since a write through `.data` or numpy leaves no other trace.
        return kept.setting == self._setting and all(map(torch.equal, kept.weights, self._weights))

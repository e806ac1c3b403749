"""Doing a plan's work: reading blocks of cases on all cores, and keeping each case's sums."""

import itertools
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values, parallel_map
from wxlens.data.fields import label_rows
from wxlens.data.parallel import thread_count
from wxlens.data.readers.arrays import forget_slabs
from wxlens.engine.blocks import BlockReader, Company, gaps, has_values, on_same_points
from wxlens.engine.plan import Plan, Work
from wxlens.engine.storing import storing
from wxlens.engine.studies import Progress
from wxlens.engine.subjects import PlannedSubject
from wxlens.plugin import Block, CaseMetric, MapMetric, Metric

BLOCK_VALUES = 1 << 21
"""Blocks of small fields hold about this many values, which outweighs Python's overhead and stays in cache."""
BYTES_IN_FLIGHT = 512 << 20
"""Blocks are read side by side up to this size. Further threads work inside those blocks."""


@dataclass
class Ledger:
    """What one forecast's cases of one variable added up to."""

    weight: Floats
    """`[case, region]`: the area scored."""
    missing: Floats
    """`[case]`: the share of the area with a truth, inside the forecast's own, where it has no value."""
    incomplete: NDArray[np.bool_]
    """`[case]`: some points lack some members."""
    failed: NDArray[np.bool_]
    """`[case]`: the rollout had stopped being finite."""
    truth_varies: bool = False
    sums: dict[str, dict[str, Floats]] = field(default_factory=dict)
    """By metric and name, `[case, region, ...]`."""
    maps: dict[tuple[str, int], tuple[Floats, NDArray[np.int32]]] = field(default_factory=dict)
    """By metric and lead: sums over starts `[part, point]`, and how many starts had a value."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def empty(cls, work: Work) -> "Ledger":
        cases, regions = len(work.comparison.cases), len(work.comparison.zones.regions)
        return cls(np.zeros((cases, regions)), np.zeros(cases), np.zeros(cases, bool), np.zeros(cases, bool))


def execute(plan: Plan, progress: Progress = lambda cases: None) -> list[dict[str, Ledger]]:
    """A ledger for each of the plan's variables and forecasts."""
    ledgers = [{name: Ledger.empty(work) for name in work.comparison.subjects} for work in plan.work]

    def run(task: list[tuple[int, Indices]]) -> None:
        reader = BlockReader(keep=any(len(work.comparison.siblings) > 1 for work in plan.work))
        for number, rows in task:
            for store in stores:
                store.write_up_to(plan.work[number].comparison.cases[rows])
            _score(plan, plan.work[number], rows, ledgers[number], reader)
            progress(len(rows))
        if plan.models:
            starts = {
                start for number, rows in task for start in plan.work[number].comparison.cases.init[rows].tolist()
            }
            for store, start in itertools.product(stores, starts):
                store.write(start)
            for model in plan.models.values():
                model.rollout.release(starts)

    if not plan.work:
        return []
    largest = max(map(_values_per_case, plan.work))
    with ExitStack() as stack:
        stack.callback(forget_slabs)
        paths = {name: plan.experiment.forecasts[name].store for name in plan.models}
        stores = [stack.enter_context(storing(plan.models[name], path)) for name, path in paths.items() if path]
        parallel_map(run, _tasks(plan, max(1, BLOCK_VALUES // largest)), max(1, BYTES_IN_FLIGHT // (4 * largest)))
    return ledgers


def _values_per_case(work: Work) -> int:
    """At the largest stage, which for a regridded forecast is its own grid."""
    subjects = work.comparison.subjects.values()
    fields = [each for subject in subjects for each in (subject.field, subject.truth) if each is not None]
    return sum(max(len(each.members) * each.grid.size, each.values_per_case) for each in dict.fromkeys(fields))


def _tasks(plan: Plan, block_cases: int) -> list[list[tuple[int, Indices]]]:
    """Each task is a list of blocks, as (variable's number, rows), that one thread does in turn.

    A task takes every variable of its cases, which often share chunks. With models it takes whole starts, lead by lead.
    """
    cases = [work.comparison.cases for work in plan.work]
    number = np.repeat(np.arange(len(cases)), [len(each) for each in cases])
    rows = np.concatenate([np.arange(len(each)) for each in cases])
    init, lead = (np.concatenate([getattr(each, column) for each in cases]) for column in ("init", "lead"))
    # Within a block, every case has the same forecasts.
    company = np.concatenate([label_rows(*work.has.astype(np.int64))[1] for work in plan.work])
    firsts, unit = label_rows(init) if plan.models else label_rows(init, lead)
    task = unit // max(1, min(block_cases, -(-len(firsts) // thread_count())))
    _, block = label_rows(task, lead if plan.models else task, number, company)
    order = np.argsort(block, kind="stable")
    blocks = np.split(order, np.flatnonzero(np.diff(block[order])) + 1)
    return [
        [(int(number[at[0]]), rows[at]) for at in group]
        for _, group in itertools.groupby(blocks, lambda at: task[at[0]])
    ]


def _score(plan: Plan, work: Work, rows: Indices, ledgers: dict[str, Ledger], reader: BlockReader) -> None:
    present = [name for name, has in zip(work.comparison.subjects, work.has, strict=True) if has[rows[0]]]
    blocks = reader.read(work.comparison, rows, present, work.needs)
    whole = np.ones(len(rows), bool)
    for name, block in blocks.items():
        ledger, subject = ledgers[name], work.comparison.subjects[name]
        if name in plan.models:
            ledger.failed[rows] = plan.models[name].rollout.failed(block.cases)
        ledger.incomplete[rows] = block.totals.incomplete.any(axis=1)
        if subject.truth is not None and not ledger.truth_varies and _has_nonzero(block.truth):
            ledger.truth_varies = True
        if block.totals.missing.any():
            ledger.missing[rows] = _missing_share(block, subject)
        whole &= has_values(block) | ledger.failed[rows]

    blocks = on_same_points(blocks)
    company = Company(reader, work.comparison, blocks)
    try:
        for name, block in blocks.items():
            _record(block, work.metrics[name], ledgers[name], whole, work)
    finally:
        company.disband()


def _has_nonzero(values: Values) -> bool:
    return any((np.abs(part) > 0).any() for part in (values[:, ::1009], values))


def _missing_share(block: Block, subject: PlannedSubject) -> Floats:
    """For each case, within the forecast's own area."""
    inside, regions = subject.field.inside, subject.zones.in_any_region
    weights = np.where(regions if inside is None else regions & inside, subject.zones.weights, 0)
    lost, kept = (np.einsum("cp,p->c", mask, weights) for mask in (gaps(block), block.scored))
    share: Floats = lost / np.maximum(lost + kept, np.finfo(float).tiny)
    return share


def _record(block: Block, metrics: dict[str, Metric], ledger: Ledger, whole: NDArray[np.bool_], work: Work) -> None:
    ledger.weight[block.rows] = block.totals.weight
    cases = len(ledger.weight)
    for label, metric in metrics.items():
        with np.errstate(all="ignore"):
            if isinstance(metric, CaseMetric):
                for name, values in metric.sums(block).items():
                    with ledger.lock:
                        kept = ledger.sums.setdefault(label, {})
                        if name not in kept:
                            kept[name] = np.zeros((cases, *values.shape[1:]))
                    kept[name][block.rows] = values
            elif isinstance(metric, MapMetric):
                _record_maps(block, label, metric, ledger, whole, work)


def _record_maps(
    block: Block, label: str, metric: MapMetric, ledger: Ledger, whole: NDArray[np.bool_], work: Work
) -> None:
    leads = block.cases.lead
    wanted = np.isin(leads, metric.leads or work.longest_lead) & whole
    if not wanted.any():
        return
    fields = metric.fields(block)
    counted = (block.scored & block.zones.in_any_region)[:, None] & np.isfinite(fields)
    for lead in np.unique(leads[wanted]).tolist():
        at = wanted & (leads == lead)
        total, number = (
            fields[at].sum(axis=0, dtype=np.float64, where=counted[at]),
            counted[at].sum(axis=0, dtype=np.int32),
        )
        with ledger.lock:
            before = ledger.maps.get((label, lead), (0, 0))
            ledger.maps[label, lead] = total + before[0], number + before[1]

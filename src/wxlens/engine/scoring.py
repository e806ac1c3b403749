"""Scoring one job's cases. What comes back is plain arrays, which a cluster's worker can send."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values
from wxlens.engine.blocks import BlockReader, Blocks, Company, CompanyLacking, gaps, has_values, on_same_points
from wxlens.engine.plan import Plan
from wxlens.engine.reliance import watching
from wxlens.engine.subjects import PlannedSubject
from wxlens.engine.tiles import tiles
from wxlens.engine.work import Work
from wxlens.plugin import Block, CaseMetric, MapMetric

FACTS = np.dtype(
    [
        ("missing", "f8"),  # the share of the area with a truth, inside the forecast's own, where it has no value
        ("has_values", "?"),
        ("incomplete", "?"),  # some points lack some members
        ("failed", "?"),  # the rollout had stopped being finite
        ("gaps", "?"),  # it lacks points that its truth has
        ("truth_gaps", "?"),
        ("truth_varies", "?"),
    ]
)
"""What is true of a forecast's case, whatever other forecasts stand beside it."""
AREA = "area scored"
"""Stands among the metrics' labels, which have no spaces."""
MapSums = tuple[Floats, NDArray[np.int32]]
"""Sums over starts `[part, point]`, and how many starts had a value."""


@dataclass(frozen=True)
class Job:
    """Some cases of one variable that have the same forecasts."""

    work: int
    rows: Indices
    wanted: Mapping[str, tuple[str, ...]]
    """Labels by forecast. One without any is read for its gaps."""


@dataclass
class Scored:
    """One forecast's part of a job."""

    facts: NDArray[np.void]
    sums: dict[str, dict[str, Floats]] = field(default_factory=dict)
    """By label and name, `[case, region, ...]`."""
    maps: dict[tuple[str, int], MapSums] = field(default_factory=dict)
    """By label and lead."""
    reliance: dict[str, int] = field(default_factory=dict)


def score(plan: Plan, job: Job, reader: BlockReader) -> dict[str, Scored]:
    work = plan.work[job.work]
    present = [name for name, has in zip(work.comparison.subjects, work.has, strict=True) if has[job.rows[0]]]
    try:
        return _score(plan, work, job, reader, whole_company=len(job.wanted) == len(present))
    except CompanyLacking:
        job = Job(job.work, job.rows, {name: job.wanted.get(name, ()) for name in present})
        return _score(plan, work, job, reader, whole_company=True)


def _score(plan: Plan, work: Work, job: Job, reader: BlockReader, whole_company: bool) -> dict[str, Scored]:
    rows, subjects = job.rows, work.comparison.subjects
    scored = {name: Scored(np.zeros(len(rows), FACTS)) for name in job.wanted}
    areas = {name: np.zeros((2, len(rows))) for name in job.wanted}
    with tiles(work, rows, list(job.wanted), reader) as (pieces, has_any):
        for blocks in pieces:
            whole = np.ones(len(rows), bool)
            for name, block in blocks.items():
                facts = scored[name].facts
                if name in plan.models:
                    facts["failed"] = plan.models[name].rollout.failed(block.cases)
                _observe(block, subjects[name], facts, areas[name], keyed=plan.inputs.output is not None)
                whole &= (facts["has_values"] if has_any is None else has_any[name]) | facts["failed"]
            _add_sums(work, job, on_same_points(blocks), reader, whole_company, whole, scored)
    for name, (lost, kept) in areas.items():
        scored[name].facts["missing"] = lost / np.maximum(lost + kept, np.finfo(float).tiny)
    return scored


def _observe(block: Block, subject: PlannedSubject, facts: NDArray[np.void], areas: Floats, keyed: bool) -> None:
    """Adds to `facts`, and to the `areas` without and with values."""
    facts["has_values"] |= has_values(block)
    facts["incomplete"] |= block.totals.incomplete.any(axis=1)
    facts["gaps"] |= block.totals.missing.any(axis=1)
    facts["truth_varies"] |= _has_nonzero(block.truth)
    if keyed:
        facts["truth_gaps"] |= ~np.isfinite(block.truth).all(axis=1)
    if facts["gaps"].any() or block.zones is not subject.zones:
        inside, regions = subject.field.inside, block.zones.in_any_region
        weights = np.where(regions if inside is None else regions & inside[block.window], block.zones.weights, 0)
        areas += [np.einsum("cp,p->c", mask, weights) for mask in (gaps(block), block.scored)]


def _has_nonzero(values: Values) -> NDArray[np.bool_]:
    sampled = (np.abs(values[:, ::1009]) > 0).any(axis=1)
    return np.asarray(sampled if sampled.all() else (np.abs(values) > 0).any(axis=1))


def _add_sums(
    work: Work,
    job: Job,
    blocks: Blocks,
    reader: BlockReader,
    whole_company: bool,
    whole: NDArray[np.bool_],
    scored: dict[str, Scored],
) -> None:
    with Company(reader, work.comparison, blocks, whole_company), np.errstate(all="ignore"):
        for name, block in blocks.items():
            own = scored[name]
            for label in job.wanted[name]:
                metric = work.metrics[name].get(label)
                with watching() as noted:
                    if isinstance(metric, MapMetric):
                        _add_maps(block, label, metric, own, whole)
                    else:
                        sums = metric.sums(block) if isinstance(metric, CaseMetric) else {"weight": block.totals.weight}
                        before = own.sums.get(label)
                        own.sums[label] = {key: sums[key] + before[key] for key in sums} if before else dict(sums)
                own.reliance[label] = own.reliance.get(label, work.reliance.get((name, label), 0)) | sum(noted)


def _add_maps(block: Block, label: str, metric: MapMetric, own: Scored, whole: NDArray[np.bool_]) -> None:
    leads, fields = block.cases.lead, metric.fields(block)
    counted = (block.scored & block.zones.in_any_region & whole[:, None])[:, None] & np.isfinite(fields)
    for lead in np.unique(leads).tolist():
        shape, at = (fields.shape[1], block.subject.grid.size), leads == lead
        if (label, lead) not in own.maps:
            own.maps[label, lead] = np.zeros(shape), np.zeros(shape, np.int32)
        total, number = own.maps[label, lead]
        total[:, block.window] = fields[at].sum(axis=0, dtype=np.float64, where=counted[at])
        number[:, block.window] = counted[at].sum(axis=0, dtype=np.int32)

"""From every case's sums to scores by group and lead, with their intervals."""

import functools
from collections.abc import Iterator

import numpy as np

from wxlens.data import Cases, Floats, Indices, InputError, format_duration, parallel_map
from wxlens.data.errors import count, listing
from wxlens.data.times import NONE, month_number
from wxlens.engine.cells import Cells
from wxlens.engine.ledger import Ledger
from wxlens.engine.matching import shared_cases
from wxlens.engine.plan import Plan
from wxlens.engine.subjects import PlannedSubject
from wxlens.engine.work import Work
from wxlens.plugin import CaseMetric, Failure, InTraining, MapMetric, Sums
from wxlens.results.intervals import LEAST_STARTS, Resampled, resample
from wxlens.results.tree import Maps, Scores, lead_hours


class Merge:
    """One variable's results."""

    def __init__(self, plan: Plan, work: Work, ledgers: dict[str, Ledger]) -> None:
        self._plan, self._work, self._ledgers = plan, work, ledgers
        self._subjects, self._cases = work.comparison.subjects, work.comparison.cases
        self._variable = work.comparison.variable
        self._has = dict(zip(self._subjects, work.has, strict=True))
        self._cells = Cells.of(self._cases, plan.experiment.group_by)
        # A case in which a forecast turned out to have no value is taken from all, unless its rollout failed.
        present = np.array([ledger.weight.any(axis=1) | ledger.facts["failed"] for ledger in ledgers.values()])
        self._kept = shared_cases(present, np.unique(self._cases.lead, return_inverse=True)[1])
        self._note_gaps()

    def _note_gaps(self) -> None:
        notes, variable = self._plan.notes, self._variable
        if not any(
            ledger.weight.any() or ledger.facts["missing"].any() or ledger.facts["failed"].any()
            for ledger in self._ledgers.values()
        ):
            raise InputError(
                f"Nothing to compare for {variable}: the truth has no value in the regions at {self._cases}."
            )
        if dropped := int((~self._kept).sum()):
            cases = count(dropped, "case")
            notes.add("", variable, f"{cases} left out for all, as a forecast or truth has no value in them")
        for name, ledger in self._ledgers.items():
            truth = self._subjects[name].truth
            if truth is not None and not ledger.facts["truth_varies"].any():
                notes.add(truth.origin, variable, "is zero everywhere; check the source")
            if incomplete := int(ledger.facts["incomplete"].sum()):
                cases = count(incomplete, "case")
                notes.add(name, variable, f"members are missing in {cases}; each point uses those it has")

    def failures(self) -> Iterator[tuple[str, Failure]]:
        for name, ledger in self._ledgers.items():
            failed = ledger.facts["failed"]
            missing = np.where(failed, 1, ledger.facts["missing"])
            source = self._plan.inputs.forecasts.get(name)
            if source and any("url" in each for each in source.provenance.fingerprints):
                # An object that an archive lacks is a missing case, and no fault of the model.
                missing = np.where(ledger.facts["has_values"], missing, 0)
            if not missing.any():
                continue
            share = float(f"{missing[self._has[name]].mean():.12g}")
            leads = np.unique(self._cases.lead[missing > 0]).tolist()
            if failed.any():
                message = self._how_it_failed(name, self._cases[failed])
            else:
                message = f"{100 * share:.3g}% of its values are missing"
                if leads[0] != NONE:
                    message += f", at the leads {listing(map(format_duration, leads), 5)}"
            hours = list(map(lead_hours, leads))
            yield name, Failure(variable=self._variable, share=share, lead_hours=hours, message=message)

    def _how_it_failed(self, model: str, failed: Cases) -> str:
        starts, first = count(len(np.unique(failed.init)), "start"), format_duration(int(failed.lead.min()))
        cause = self._plan.models[model].rollout.cause(failed.init.tolist())
        return f"stopped being finite in {starts}{cause}, first at {first}, and has no score from there on"

    def in_training(self) -> Iterator[tuple[str, InTraining]]:
        """The leads of each group whose cases' valid times reach into a forecast's training years."""
        years, cells = month_number(self._cases.valid) // 12 + 1970, self._cells
        for name, has in self._has.items():
            scored, inside = has & self._kept, np.zeros(len(years), bool)
            for first, last in self._plan.inputs.training_years(name):
                inside |= scored & (years >= first) & (years <= last)
            by_group: dict[str, list[float | None]] = {}
            for cell in np.flatnonzero(cells.total(inside, scored)).tolist():
                by_group.setdefault(cells.groups[cell][1], []).append(lead_hours(cells.leads[cell]))
            for group, hours in by_group.items():
                share = inside.sum() / scored.sum()
                yield name, InTraining(variable=self._variable, lead_hours=hours, groups=[group], share=share)

    def scores(self, label: str, metric: CaseMetric) -> list[Scores]:
        cells, kept = self._cells, self._kept
        scores = {}
        for name, subject in self._subjects.items():
            if label not in self._work.metrics[name]:
                continue
            ledger = self._ledgers[name]
            area = ledger.sums[label].get("area_kept", ledger.weight)
            weight, planned = cells.total(area, kept), cells.total(self._has[name], self._has[name])
            totals = {key: cells.total(sums, kept) for key, sums in ledger.sums[label].items()}
            value = _finished(metric, totals, subject)
            value[(weight == 0) | (cells.total(ledger.facts["failed"], kept) > 0)[:, None]] = np.nan
            scored = cells.total(area > 0, kept)
            with np.errstate(invalid="ignore"):
                coverage = np.minimum(np.round(weight / (planned[:, None] * subject.zones.region_weights), 10), 1)
            scored[planned == 0] = np.nan
            scores[name] = Scores(subject, metric, cells.groups, cells.leads, value, scored, coverage)
        baseline = scores.get(self._plan.experiment.baseline or "")
        for own in scores.values():
            if baseline is not None and own is not baseline and own.parts == baseline.parts:
                own.compare_with(baseline)
        if metric.intervals:
            enough = [(cell, rows) for cell, rows in enumerate(cells.rows(kept)) if len(rows) >= LEAST_STARTS]
            parallel_map(lambda job: self._add_intervals(label, metric, scores, *job), enough)
        return list(scores.values())

    def _add_intervals(
        self, label: str, metric: CaseMetric, scores: dict[str, Scores], cell: int, rows: Indices
    ) -> None:
        samples: dict[str, Resampled] = {}
        for name, own in scores.items():
            if np.isfinite(own.value[cell]).any():
                sums = {key: values[rows] for key, values in self._ledgers[name].sums[label].items()}
                samples[name] = resample(sums, functools.partial(_finished, metric, subject=self._subjects[name]))
        baseline = samples.get(self._plan.experiment.baseline or "")
        for name, sample in samples.items():
            own = scores[name]
            too_few = (own.cases[cell] < LEAST_STARTS)[:, None]
            own.interval[:, cell] = np.where(too_few, np.nan, np.clip(sample.interval(own.value[cell]), *metric.limits))
            if baseline is not None and own.difference is not None:
                bounds = (sample - baseline).interval(own.difference[0, cell])
                own.difference[1:, cell] = np.where(too_few, np.nan, bounds)

    def maps(self, label: str, metric: MapMetric) -> list[Maps]:
        maps = []
        for name, subject in self._subjects.items():
            ledger = self._ledgers[name]
            for lead, (total, number) in sorted((key[1], sums) for key, sums in ledger.maps.items() if key[0] == label):
                if not self._kept[self._cases.lead == lead].any():
                    continue
                with np.errstate(all="ignore"):
                    values = metric.finish(total / number, subject)
                failed = ledger.facts["failed"][self._cases.lead == lead].any()
                maps.append(Maps(subject, metric, lead, np.full_like(values, np.nan) if failed else values))
        return maps


def _finished(metric: CaseMetric, totals: Sums, subject: PlannedSubject) -> Floats:
    """`[sample, region, part]`."""
    with np.errstate(all="ignore"):
        values = np.array(metric.finish(totals, subject), dtype=np.float64)
    return values.reshape(*values.shape[:2], -1)

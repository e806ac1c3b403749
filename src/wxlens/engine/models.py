"""Making an experiment's models ready, each as a source whose fields are computed when they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wxlens.data import Cases, Field, InputError, format_duration, rain_interval
from wxlens.data.errors import count, listing
from wxlens.data.source import Provenance, Source
from wxlens.data.times import NONE
from wxlens.engine.initial import initial_states, output_period
from wxlens.engine.inputs import Inputs
from wxlens.engine.request import PlannedRequest, needs_leads
from wxlens.modelling.ensemble import Ensemble, pair_members
from wxlens.modelling.rollout import Rollout, step_rain
from wxlens.plugin.model import Stepper, input_time

Remarks = tuple[str, str | None, Sequence[str]]
"""A source's name, a variable, and what was done to it."""


@dataclass(frozen=True)
class Prepared:
    stepper: Stepper
    """With all its members."""
    states: Mapping[str, Field]
    """As `initial_states` gives them."""
    cases: Cases
    """Those wanted, also of starts that the states lack."""
    remarks: Sequence[Remarks]
    learned_before: int | None
    """The first start, if it has learned from other data than its initial states."""
    rain_span: int
    """What the `tp` that it read is summed over, or 0."""
    read: Sequence[Field]
    """Its initial states, and what it learned from."""


def prepare_model(name: str, inputs: Inputs, variables: Sequence[str], cases: Cases | None = None) -> Prepared:
    """`cases` are by default those that the experiment asks for. Of others, those out of reach are dropped."""
    forecast = inputs.experiment.forecasts[name]
    request = PlannedRequest(name, inputs, variables, cases)
    built = forecast.model.build(request)
    steppers = list(built) if isinstance(built, Sequence) else [built]
    inputs.learned_years[name] = sorted({years for each in steppers for years in getattr(each, "training_years", ())})
    stepper = _with_members(name, inputs, steppers, request)
    cases = request.cases_for(stepper.time_step)
    # Data without leads can stand beside a model that starts from nothing, such as the climatology.
    cases = cases[cases.lead != NONE] if stepper.inputs else cases
    if not len(cases):
        raise needs_leads(name)
    states = initial_states(name, inputs, stepper, np.unique(cases.init))
    read = (*states.values(), *request.learned_from)
    rains = [field for field in read if field.name == "tp" and field.period != "month"]
    spans = {span for field in rains for span in np.unique(field.cases.span).tolist()} - {0}
    if len(spans) > 1 and "tp" in stepper.outputs:
        raise InputError(
            f"{name} reads rain over {listing(map(format_duration, sorted(spans)), 4)}. Name one interval, as in tp24h."
        )
    remarks = [(field.origin, field.name, field.notes) for field in read]
    learned_before = request.first_start if request.learned_from else None
    return Prepared(stepper, states, cases, remarks, learned_before, max(spans, default=0), read)


def _with_members(name: str, inputs: Inputs, steppers: list[Stepper], request: PlannedRequest) -> Stepper:
    forecast, first, spec = inputs.experiment.forecasts[name], steppers[0], inputs.initial_specs[name]
    as_asked = forecast.members in (None, len(first.members))
    if len(steppers) == 1 and not forecast.perturbation and tuple(first.members) != ("",) and as_asked:
        return first
    variables = [each for each in first.inputs if inputs.supply.has(inputs.initials[name], each)]
    states = max((inputs.field(spec, each).members for each in variables), key=len, default=("",))
    control = getattr(forecast.model, "control_checkpoint", None) is not None
    members = pair_members(name, steppers, states, control, forecast.members, forecast.perturbation is not None)
    alone = len(members) == len(states) == len(first.members) == 1
    return first if alone else Ensemble(name, members, forecast.perturbation)


class ModelSource(Source):
    def __init__(self, name: str, inputs: Inputs, variables: Sequence[str], cases: Cases | None = None) -> None:
        model, self._inputs = prepare_model(name, inputs, variables, cases), inputs
        self.library = inputs.library
        self.learned_before = model.learned_before
        self.kind = inputs.experiment.forecasts[name].model.name
        self.rollout, self.read_notes = Rollout(name, model.stepper, model.states, model.cases), list(model.remarks)
        wanted, started = (len(np.unique(cases.init)) for cases in (model.cases, self.rollout.cases))
        initial = inputs.initials[name]
        if not started:
            raise _no_start(name, inputs, model)
        if started < wanted:
            remark = f"lacks the initial states of {count(wanted - started, 'start')}, which are left out"
            self.read_notes.append((initial.label, None, [remark]))
        outputs, rain = list(model.stepper.outputs), step_rain(model.stepper)
        totals = [variable for variable in variables if rain_interval(variable) is not None] if rain else []
        self._names = list(dict.fromkeys([*(each for each in outputs if each != rain or each in totals), *totals]))
        self.stored_names = ["tp" if each == rain and "tp" not in outputs else each for each in outputs]
        """Its outputs, with rain once."""
        self._names = list(dict.fromkeys([*self._names, *self.stored_names]))
        super().__init__(Provenance(name, simulated=initial.provenance.simulated), {})
        self._scored_rain, self._rain_span, self._read = "tp" in variables, model.rain_span, model.read

    @property
    def names(self) -> list[str]:
        return self._names

    def _build(self, name: str) -> Field:
        interval = rain_interval(name)
        if interval == 0 and self._scored_rain:
            # With no truth to decide, a baseline's rain keeps the interval of its data, whatever the leads.
            interval = self._inputs.stored(name).interval or self._rain_span
        own_step = interval == 0 and name not in self.rollout.stepper.outputs
        field = self.rollout.field(name, self.rollout.stepper.time_step if own_step else interval or 0)
        return field.view(period=output_period(name, self._read, field.cases))


def _no_start(name: str, inputs: Inputs, model: Prepared) -> InputError:
    spec, lines = inputs.initial_specs[name], [f"Nothing to compare: {name} is wanted for {model.cases}."]
    starts = len(np.unique(model.cases.init))
    lacking: dict[int, list[str]] = {}
    for each, field in model.states.items():
        if len(field.cases) < starts:
            lacking.setdefault(input_time(each)[1], []).append(field.name)
    for before, variables in lacking.items():
        when = f"{format_duration(before)} before the start" if before else "at the start"
        every = len(variables) == len(
            {field.name for each, field in model.states.items() if each in model.stepper.inputs}
        )
        lines.append(f"  It needs {'its inputs' if every else listing(variables, 300)} {when}.")
    first = next((names[0] for names in lacking.values()), inputs.initials[name].names[0])
    if inputs.supply.has(inputs.initials[name], first):
        lines.append(f"  {inputs.initials[name].label} has {inputs.timeline(spec, first).coverage()}.")
    return InputError("\n".join(lines))

"""The experiment: what to score against what, where, when and how."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wxlens.data import ClimatologySpec, EndTime, InputError, LocalPath, Options, SourceSpec, Time, bundled_folder
from wxlens.data.documents import validate
from wxlens.data.errors import suggestion
from wxlens.data.options import Years
from wxlens.data.regions import Region
from wxlens.data.regridding import Method
from wxlens.data.seasons import Season
from wxlens.data.yaml_files import read_yaml
from wxlens.experiment.keys import Listed, as_list, dump_with_model, schemas_with_model, with_model
from wxlens.experiment.selection import Leads, Starts
from wxlens.experiment.training import Training
from wxlens.modelling.perturbations import Perturbation
from wxlens.plugin import MetricChoice, Model
from wxlens.plugin.reference import ReportChoice, options_schema
from wxlens.plugin.series import SeriesMetric


class _Judged(Options):
    truth: SourceSpec | None = None
    """Its own truth, in place of the experiment's."""
    height_correction: bool | SourceSpec = False
    """Against stations, move 2 m temperature to each one's height: `true`, or a source of the model's orography."""


class StoredForecast(SourceSpec, _Judged):
    """A forecast that is read."""


class ModelForecast(_Judged):
    """A forecast that is run. The model's own options are written beside these."""

    model: Annotated[Any, PlainSerializer(lambda model: model.name)]
    initial: SourceSpec | None = None
    """Where it starts from; by default its truth."""
    members: int | None = Field(None, ge=1, le=10_000)
    """How many members to run, the control among them, unless the model has this option itself."""
    perturbation: Perturbation | None = None
    """`noise`, `bred` or `lagged`, with options as a metric has them."""
    statics: SourceSpec | None = None
    """The source of orography and the land mask, if `initial` lacks them."""
    training_years: Years = ()
    """In place of those that the model states."""
    training: str | None = None
    """One of the experiment's `trainings`, whose weights take the place of a `checkpoint`."""
    snapshots: bool = False
    """Use that training's snapshots, not its final weights."""
    free_run: tuple[Time, EndTime] | None = None
    """For series metrics: one long run from the first time to the last day."""
    store: LocalPath | None = None
    """Also write its forecasts to this FILE.zarr or FILE.nc."""


def _forecast(value: Any, info: ValidationInfo) -> StoredForecast | ModelForecast:
    if isinstance(value, StoredForecast | ModelForecast):
        return value
    value = {"model": value} if isinstance(value, Model | type) or hasattr(type(value), "state_dict") else value
    if not (isinstance(value, dict) and "model" in value):
        return validate(StoredForecast, value, "", info.context)
    return validate(ModelForecast, with_model(value, ModelForecast.model_fields, info.context), "", info.context)


class _ForecastSchema:
    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        shared = handler.resolve_ref_schema(options_schema(ModelForecast, handler))  # type: ignore[arg-type]
        models = schemas_with_model(shared, Model, handler)
        return {"anyOf": [options_schema(StoredForecast, handler), *models]}  # type: ignore[arg-type]


Forecast = Annotated[Any, PlainValidator(_forecast), PlainSerializer(dump_with_model), _ForecastSchema()]
NamedTraining = Annotated[
    Any,
    PlainValidator(lambda value, info: validate(Training, value, "", info.context), json_schema_input_type=Training),
    PlainSerializer(dump_with_model),
]


class Experiment(Options):
    """A wxlens experiment."""

    name: str = "experiment"
    catalogs: Annotated[tuple[LocalPath, ...], Listed] = ()
    """Intake 2 catalogs, whose entries can then be named as sources."""
    truth: SourceSpec | None = None
    """Optional when no metric needs it."""
    forecasts: dict[Annotated[str, Field(min_length=1)], Forecast] = Field(min_length=1)
    trainings: dict[Annotated[str, Field(pattern=r"^\w[\w.+-]{0,63}$")], NamedTraining] = Field(default_factory=dict)
    """Trainings by name, each as in a training file. They are carried out first, once for an output folder."""
    baseline: str | None = None
    """The forecast that the others are compared with."""
    climatology: ClimatologySpec | None = None
    """For the metrics and models that need one and name none."""
    inits: Starts | None = None
    leads: Leads | None = None
    season: Season | None = None
    """Months' initials, such as DJF. It selects the valid times scored, not the truth's history."""
    group_by: Literal["start", "hour", "month", "season"] | None = None
    """Score groups of starts apart, by their time, hour, month or season."""
    grid: float | str | None = None
    """Degrees, `truth`, a forecast's name or a source. By default the coarsest grid."""
    regrid: Method = "conservative"
    variables: Annotated[tuple[str, ...] | None, Listed] = Field(None, min_length=1)
    """By default all that the sources share."""
    regions: Annotated[tuple[Region, ...], Listed] = Field(("global",), min_length=1, validate_default=True)
    metrics: Annotated[tuple[MetricChoice, ...] | None, Listed] = Field(None, min_length=1)
    """By default bias, mae and rmse, and for ensembles also crps, spread, spread_skill and rank_histogram."""
    reports: Annotated[tuple[ReportChoice, ...], Listed] = Field(("html",), validate_default=True)
    """`none` or an empty list for no report."""

    _folder: Path = PrivateAttr(Path())

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, value: Any) -> Any:
        return {key: each for key, each in value.items() if each is not None} if isinstance(value, dict) else value

    @field_validator("grid", mode="before")
    @classmethod
    def _step_or_name(cls, value: Any) -> Any:
        if not (step := re.fullmatch(r"(-?\d*[.,]?\d+)\s*(?:°|deg|degrees?)?", str(value))):
            return None if value is None else str(value)
        if not 0.01 <= (degrees := float(step[1].replace(",", "."))) <= 90:
            raise ValueError("a step must be from 0.01 to 90 degrees")
        return degrees

    @field_validator("reports", mode="before")
    @classmethod
    def _no_report(cls, value: Any) -> Any:
        return [] if as_list(value) in (["none"], ("none",)) else value

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> "Experiment":
        self._folder = (info.context or {}).get("folder", self._folder)
        if self.baseline is not None and self.baseline not in self.forecasts:
            raise ValueError(
                f"baseline: '{self.baseline}' is not a forecast. {suggestion(self.baseline, self.forecasts)}"
            )
        for name, forecast in self.forecasts.items():
            if isinstance(forecast, ModelForecast) and (problem := self._problem_of(forecast)):
                raise ValueError(f"forecasts.{name}: {problem}")
        for key, names in (
            ("regions", [region.name for region in self.regions]),
            ("metrics", [metric.label for metric in self.metrics or () if metric.label]),
        ):
            if repeated := [name for name, times in Counter(names).items() if times > 1]:
                raise ValueError(f"{key}: two are named '{repeated[0]}'. Give each its own name")
        return self

    def training(self, name: str) -> Training:
        """With the experiment's catalogs."""
        own: Training = self.trainings[name]
        return own.model_copy(update={"name": name, "catalogs": tuple(dict.fromkeys((*self.catalogs, *own.catalogs)))})

    def _problem_of(self, forecast: ModelForecast) -> str | None:
        training = self.trainings.get(forecast.training or "")
        if forecast.training and not training:
            return f"'{forecast.training}' is none of the `trainings`. {suggestion(forecast.training, self.trainings)}"
        if training and (training.model.name != forecast.model.name or forecast.model.checkpoint):
            return f"with that `training`, its model must be '{training.model.name}', and it takes no `checkpoint`"
        if training and training.devices > 1:
            return "a training on several `devices` starts its program again for each, so run it with `wxlens train`"
        if forecast.snapshots and not (training and training.snapshots):
            return "`snapshots` needs a `training` that has some"
        if forecast.free_run and forecast.free_run[1] <= forecast.free_run[0]:
            return "the end of `free_run` must lie after its start"
        if forecast.free_run and not all(isinstance(metric, SeriesMetric) for metric in self.metrics or [None]):
            return "a `free_run` is compared by climate, so `metrics` must be such as climate_bias alone"
        if forecast.store and any(
            other is not forecast and getattr(other, "store", None) == forecast.store
            for other in self.forecasts.values()
        ):
            return "another forecast has the same `store`"
        return None

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._folder


def demos() -> dict[str, Path]:
    return {path.stem.removeprefix("demo-"): path for path in bundled_folder("examples").glob("demo-*.yaml")}


def load_demo(name: str) -> Experiment:
    if name not in demos():
        raise InputError(f"There is no demo '{name}'. {suggestion(name, demos())}")
    return load_experiment(demos()[name])


def load_experiment(path: Path) -> Experiment:
    return validate(Experiment, {"name": path.stem} | read_yaml(path), str(path), {"folder": path.parent})

"""A training: which model learns from what, and how."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, ValidationInfo, WithJsonSchema, field_validator, model_validator

from wxlens.data import Duration, EndTime, LocalPath, SourceSpec, Time
from wxlens.data.documents import validate
from wxlens.data.yaml_files import read_yaml
from wxlens.experiment.keys import Listed, schemas_with_model, with_model
from wxlens.modelling import TorchModel
from wxlens.modelling.course import Course


class Training(Course):
    """A wxlens training. The model's own options, such as a `checkpoint` to fine-tune, are written beside these."""

    name: str = "training"
    model: Annotated[Any, PlainSerializer(lambda model: model.name), WithJsonSchema({"type": "string"})]
    catalogs: Annotated[tuple[LocalPath, ...], Listed] = ()
    data: SourceSpec
    variables: Annotated[tuple[str, ...] | None, Listed] = Field(None, min_length=1)
    """Of a new network; by default all that the data has."""
    grid: float | None = Field(None, ge=0.01, le=90)
    """Of a new network, in degrees; by default the data's."""
    time_step: Duration | None = Field(None, gt=0)
    """Of a new network; by default the data's."""
    period: tuple[Time, EndTime] | None = None
    """The first and last time to use; by default all, or all before `validation`."""
    validation: tuple[Time, EndTime] | Literal[False] | None = None
    """The times held out to check on. By default the last tenth of `period`; `false` for none."""
    weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(default_factory=dict)
    """In the loss, by variable or quantity, where it is not 1."""
    members: int = Field(1, ge=1, le=1000)
    """Train so many sets of weights for an ensemble, each with its own seed."""

    _folder: Path = Path()

    @model_validator(mode="before")
    @classmethod
    def _with_model(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict):
            return value
        if "model" not in value:
            raise ValueError("the key 'model' is missing. Name one to train, as in `model: sfno`")
        return with_model(value, [*cls.model_fields, "iterations"], info.context)

    @field_validator("period", "validation", mode="before")
    @classmethod
    def _two_times(cls, value: Any, info: ValidationInfo) -> Any:
        can_be_off = info.field_name == "validation"
        if value is None or (value is False and can_be_off) or (isinstance(value, list | tuple) and len(value) == 2):
            return value
        raise ValueError("write its first and last time, as in [2020-01-01, 2022-12-31]" + ", or false" * can_be_off)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        own = handler.resolve_ref_schema(handler(schema))
        if "properties" in own:
            own["properties"]["iterations"] = {"type": "integer", "description": "In place of `schedule`: one stage."}
            own["anyOf"] = schemas_with_model(own, TorchModel, handler)
            del own["properties"], own["additionalProperties"]
        return own

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> "Training":
        self._folder = (info.context or {}).get("folder", self._folder)
        if not isinstance(self.model, TorchModel):
            raise ValueError(f"model: '{self.model.name}' is no PyTorch model that can be trained")
        for key, ends in (("period", self.period), ("validation", self.validation)):
            if ends and ends[1] <= ends[0]:
                raise ValueError(f"{key}: its end must lie after its start")
        period, held_out = self.period, self.validation
        if period and held_out and held_out[0] <= period[1] and period[0] <= held_out[1]:
            raise ValueError("validation: it overlaps `period`, so it would check on what was learned")
        return self

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._folder


def load_training(path: Path) -> Training:
    return validate(Training, {"name": path.stem} | read_yaml(path), str(path), {"folder": path.parent})

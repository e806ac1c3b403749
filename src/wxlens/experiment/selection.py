"""Choosing starts and leads."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from wxlens.data import Duration, EndTime, InputError, Options, Seconds, Time
from wxlens.data.times import NONE

MOST_LEADS = 1_000_000

Step = Annotated[Duration, Field(gt=0)]
Lead = Annotated[Duration, Field(ge=0)]


class _Selection(Options):
    """A range, or a list that is written in its place."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        if isinstance(value, dict | cls):
            return value
        listed = np.ndim(value) > 0
        return {"only": list(np.asarray(value) if hasattr(value, "dtype") else value) if listed else [value]}

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        own = handler(schema)
        listed, _ = handler.resolve_ref_schema(own)["properties"]["only"]["anyOf"]
        return {"anyOf": [own, listed, listed["items"]]}


class Starts(_Selection):
    start: Time | None = None
    end: EndTime | None = None
    """Included. A date without an hour includes its whole day."""
    every: Step | None = None
    """Counted from `start`, or else from midnight of the first day that all forecasts have reached."""
    only: tuple[Time, ...] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _in_order(self) -> "Starts":
        if self.start is not None and self.end is not None and self.end < self.start:
            raise ValueError("its end lies before its start")
        return self

    def keeps(self, times: Seconds) -> NDArray[np.bool_]:
        kept = np.ones(len(times), bool) if self.only is None else np.isin(times, self.only)
        if self.start is not None:
            kept &= times >= self.start
        if self.end is not None:
            kept &= times <= self.end
        if self.every:
            kept &= (times - (self.start or 0)) % self.every == 0
        return kept


class Leads(_Selection):
    start: Lead = 0
    to: Lead | None = None
    """Included."""
    every: Step | None = None
    only: tuple[Lead, ...] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _within_limit(self) -> "Leads":
        if self.to is not None and self.every and (self.to - self.start) // self.every > MOST_LEADS:
            raise ValueError(f"that is more than the limit of {MOST_LEADS:,} leads")
        return self

    def keeps(self, leads: Seconds) -> NDArray[np.bool_]:
        kept: NDArray[np.bool_] = (leads != NONE) & (leads >= self.start)
        if self.only is not None:
            kept &= np.isin(leads, self.only)
        if self.to is not None:
            kept &= leads <= self.to
        if self.every:
            kept &= (leads - self.start) % self.every == 0
        return kept

    def listed(self, step: int | None = None) -> Seconds | None:
        """All of them, if they can be told without the data. A model's `step` stands in for `every`."""
        if self.only is not None:
            return np.unique(self.only)
        step = self.every or step
        if self.to is not None and step and self.to // step > MOST_LEADS:
            raise InputError(f"`leads` asks for more than the limit of {MOST_LEADS:,} leads.")
        return None if self.to is None or not step else np.arange(self.start, self.to + 1, step)

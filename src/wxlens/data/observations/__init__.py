"""Observations from tables, BUFR and IGRA2, brought into one table form."""

from wxlens.data.observations.collection import COLUMNS, Observations
from wxlens.data.observations.files import observations_from_frame, read_observations

__all__ = ["COLUMNS", "Observations", "observations_from_frame", "read_observations"]

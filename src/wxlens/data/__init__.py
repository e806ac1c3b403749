"""Data in wxlens' own form: grids, fields, units, times and sources. These names are public."""

from wxlens.data.climatology import ClimatologySpec, Statistic
from wxlens.data.compiling import compiled, inlined, summing
from wxlens.data.documents import validate
from wxlens.data.errors import InputError, count, listing, suggestion
from wxlens.data.fields import Cases, Field
from wxlens.data.grids import (
    EARTH_RADIUS_KM,
    Grid,
    ProjectedGrid,
    ReducedGrid,
    RegularGrid,
    RowGrid,
    Sites,
    unit_vectors,
)
from wxlens.data.grids.base import Floats, Indices, Values
from wxlens.data.options import LocalPath, OneOrMore, Options
from wxlens.data.parallel import parallel_map
from wxlens.data.paths import bundled_folder, cache_folder, replacing
from wxlens.data.quantities import QUANTITIES, level_name, rain_interval, split_level
from wxlens.data.regions import Region, basemap_file
from wxlens.data.regridding import on_grid
from wxlens.data.seasons import Season, season_months
from wxlens.data.source_spec import SourceSpec
from wxlens.data.times import (
    DAY,
    HOUR,
    Duration,
    EndTime,
    Seconds,
    Time,
    format_duration,
    format_time,
    month_number,
    month_start,
)
from wxlens.data.units import GRAVITY

__all__ = [
    "DAY", "EARTH_RADIUS_KM", "GRAVITY", "HOUR", "QUANTITIES", "Cases", "ClimatologySpec", "Duration", "EndTime",
    "Field", "Floats", "Grid", "Indices", "InputError", "LocalPath", "OneOrMore", "Options", "ProjectedGrid",
    "ReducedGrid", "Region", "RegularGrid", "RowGrid", "Season", "Seconds", "Sites", "SourceSpec", "Statistic", "Time",
    "Values", "basemap_file", "bundled_folder", "cache_folder", "compiled", "count", "format_duration", "format_time",
    "inlined", "level_name", "listing", "month_number", "month_start", "on_grid", "parallel_map", "rain_interval",
    "replacing", "season_months", "split_level", "suggestion", "summing", "unit_vectors", "validate",
]  # fmt: skip

"""Which coordinate of a data set plays which part, by the names and attributes in common use."""

import xarray as xr

from wxlens.data.errors import InputError, listing

_NAMES = {
    "lat": "lat latitude lats xlat nav_lat lat_0 g0_lat_0 g0_lat_1",
    "lon": "lon longitude lons long xlong nav_lon lon_0 g0_lon_1 g0_lon_2",
    "init_time": "init_time init init_date inittime initial_time initialization_time initialisation_time "
    "forecast_reference_time reference_time reftime ref_time start_time start_date sdate base_time",
    "lead_time": "lead_time lead leadtime step prediction_timedelta forecast_period lead_hours lead_hour "
    "leadtime_hour forecast_hour fhr fhour lead_day lead_days lead_month leadtime_month forecastmonth",
    "valid_time": "valid_time validtime datetime verifying_time verification_time valid_date",
    "time": "time date times",
    "member": "member number realization realisation ensemble ensemble_member ens ens_member sample member_id mem",
    "level": "level lev levels plev pressure_level isobaricinhpa isobaricinpa isobaric pressure levelist",
    "height": "height heightaboveground height_above_ground",
    "dayofyear": "dayofyear day_of_year doy",
    "month": "month",
    "hour": "hour",
    "variable": "variable channel",
    "expver": "expver",
}
_BY_NAME = {name: role for role, names in _NAMES.items() for name in names.split()}
_BY_STANDARD_NAME = {
    "latitude": "lat",
    "longitude": "lon",
    "forecast_reference_time": "init_time",
    "forecast_period": "lead_time",
    "realization": "member",
    "air_pressure": "level",
    "height": "height",
}
_CANONICAL = ("lat", "lon", "init_time", "lead_time", "valid_time", "member", "level")


def units_of(variable: xr.Variable) -> str:
    return str(variable.attrs.get("units", "")).strip()


def holds_dates(variable: xr.Variable) -> bool:
    if variable.dtype.kind == "O" and variable.size:
        return hasattr(variable[(0,) * variable.ndim].values.item(), "year")
    return variable.dtype.kind == "M" or " since " in units_of(variable)


def _role_of(name: str, variable: xr.Variable, is_coordinate: bool) -> str | None:
    if name in _CANONICAL:
        return name
    role, units = _BY_NAME.get(name.lower()), units_of(variable).lower()
    if not is_coordinate:
        # Positions and times are often stored as plain variables. `pressure` or `height` there is data.
        return role if role in ("lat", "lon", "init_time", "lead_time", "valid_time") else None
    role = _BY_STANDARD_NAME.get(str(variable.attrs.get("standard_name")), role)
    if role:
        return role
    if units in ("degrees_north", "degree_north", "degrees_n", "degree_n"):
        return "lat"
    if units in ("degrees_east", "degree_east", "degrees_e", "degree_e"):
        return "lon"
    if variable.dims != (name,):
        return None
    if units in ("pa", "hpa", "mb", "mbar", "millibar", "millibars"):
        return "level"
    return "time" if holds_dates(variable) else "lead_time" if variable.dtype.kind == "m" else None


def _find_roles(dataset: xr.Dataset) -> dict[str, list[str]]:
    """The names that play each part, dimensions first. A dimension without values plays one by its name."""
    roles: dict[str, list[str]] = {}
    for name, variable in sorted(dataset.variables.items(), key=lambda item: item[0] not in dataset.dims):
        if role := _role_of(str(name), variable, name in dataset.coords):
            roles.setdefault(role, []).append(str(name))
    for dim in map(str, dataset.dims):
        if dim not in dataset.variables and _BY_NAME.get(dim.lower()) in ("member", "expver"):
            roles.setdefault(_BY_NAME[dim.lower()], []).append(dim)
    return roles


class Roles:
    def __init__(self, dataset: xr.Dataset, path: str) -> None:
        self.dataset, self.path, self.names = dataset, path, _find_roles(dataset)
        if "lat" not in self.names or "lon" not in self.names:
            raise InputError(
                f"{path} has no latitude and longitude among its coordinates ({listing(dataset.coords)}). "
                "If it has them under other names, give the source `rename: {NAME: lat, NAME: lon}`."
            )
        axes = {name for names in self.names.values() for name in names}
        self.fields = [
            str(name)
            for name, variable in dataset.data_vars.variables.items()
            if name not in axes
            and variable.dtype.kind in "fiub"
            and not str(name).endswith(("_bnds", "_bounds"))
            and {"lat", "lon"} <= set(self.axes(variable))
            and (variable.ndim or not dataset.dims)
        ]
        """The variables that hold numbers at places."""

    def axes(self, variable: xr.Variable) -> dict[str, str]:
        """The coordinate that plays each part for this variable."""
        own = set(variable.dims)
        listed = str(variable.encoding.get("coordinates") or variable.attrs.get("coordinates") or "").split()
        axes = {}
        for role, names in self.names.items():
            if fitting := [name for name in names if own >= set(self.dims(name))]:
                # xarray hands every scalar coordinate to every variable, whichever it was written for.
                axes[role] = min(fitting, key=lambda name: (not self.dims(name), name not in listed))
        return axes

    def dims(self, name: str) -> tuple[str, ...]:
        return tuple(map(str, self.dataset.variables[name].dims)) if name in self.dataset.variables else (name,)

"""Where a table's reports were made: from its own columns, or from a list of stations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import unknown
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.measures import scaled_column
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet

_PLACE = ["lat", "lon", "height"]


def is_station_list(sheet: Sheet) -> bool:
    """It has names and positions, and no values through time."""
    if not _places_stations(sheet) or sheet.having("time", "date", "year", "value"):
        return False
    return all(sheet.meanings[column].name == "z" for column in sheet.having("measurement"))


def _places_stations(sheet: Sheet) -> bool:
    return all(map(sheet.having, ("station", "lat", "lon")))


def positions(sheet: Sheet, station: Labels, lists: Sequence[Sheet], notes: Notes) -> tuple[Floats, Floats, Floats]:
    """Latitude, longitude and height of each row. The lists fill in what the table lacks."""
    lat, lon, height = _own_positions(sheet)
    if lists and any(np.isnan(column).any() for column in (lat, lon, height)):
        names = station.names.astype(str).to_series()
        listed = pd.concat([_listed(each, names, sheet) for each in lists]).dropna(subset=["lat", "lon"])
        listed = listed.drop_duplicates(["station", "lat", "lon"])
        if (twice := listed["station"][listed["station"].duplicated()]).size:
            raise InputError(
                f"{listing(each.name for each in lists)} gives station '{twice.iloc[0]}' more than one "
                "position. Keep one."
            )
        found = listed.set_index("station").reindex([*names, None])[_PLACE].to_numpy()[station.codes]
        unplaced = np.isnan(lat + lon)
        lat, lon = np.where(unplaced, found[:, 0], lat), np.where(unplaced, found[:, 1], lon)
        height = np.where(np.isnan(height), found[:, 2], height)
        if absent := station[np.isnan(lat + lon)].categorical().dropna().unique().tolist():
            notes.add(f"The list of stations lacks {listing(absent)}.")
    if (np.isnan(lat) | np.isnan(lon)).all():
        if lists:
            raise InputError(
                f"None of the stations in {sheet.name} ({listing(sorted(station.names))}) is in "
                f"{listing(each.name for each in lists)}. Both need a `station` column with the same names."
            )
        raise InputError(
            f"{sheet.name} has no latitudes and longitudes. Give a table with the columns station, lat and "
            "lon: `stations: FILE` on the source, or `--set stations=FILE` on the command line. If the "
            "columns are there under other names, use `rename: {NAME: lat}`."
        )
    return lat, lon, height


def _own_positions(sheet: Sheet) -> tuple[Floats, Floats, Floats]:
    lat, lon, height = map(sheet.find, _PLACE)
    return (
        unknown(len(sheet)) if lat is None else _degrees(sheet, lat, 90, "latitude", "s"),
        unknown(len(sheet)) if lon is None else _degrees(sheet, lon, 360, "longitude", "w"),
        unknown(len(sheet)) if height is None else scaled_column(sheet, height, "m", "m"),
    )


def _degrees(sheet: Sheet, column: int, limit: int, what: str, negative: str) -> Floats:
    values = sheet.numbers(column)
    label = (sheet.meanings[column].units or "").lower()
    if label.startswith("rad"):
        values = np.degrees(values)
    if label.removeprefix("degrees").removeprefix("deg").strip("°_ ") in (negative, "south", "west"):
        if (values < 0).any():
            raise sheet.error(column, values < 0, f"is negative, though the {what} is labelled {label}.")
        values = -values
    if (outside := (values > limit) | (values < -limit)).any():
        fill = np.isin(np.abs(values).astype(np.float32), np.array([999, 999.9, 9999, 99999], np.float32))
        if (outside & ~fill).any():
            raise sheet.error(column, outside & ~fill, f"is not a {what} in degrees. Are columns swapped?")
        values = np.where(fill, np.nan, values)
    return values


def _listed(stations: Sheet, names: pd.Series, sheet: Sheet) -> pd.DataFrame:
    """The positions of these stations, found by whichever of the list's identifiers matches most."""
    if not _places_stations(stations):
        raise InputError(
            f"The list of stations {stations.name} needs the columns station, lat and lon. "
            f"It has {listing(stations.headers)}."
        )
    identifiers = [_texts(stations, column) for column in stations.having("station")]
    by_name = {each.name: column for column, each in enumerate(stations.meanings)}
    if {"usaf", "wban"} <= by_name.keys():
        usaf, wban = (_texts(stations, by_name[name]) for name in ("usaf", "wban"))
        identifiers += [usaf.str.zfill(6) + mark + wban.str.zfill(5) for mark in ("", "-")]
    if sheet.layout.instrument == "metar":  # The Mesonet writes ORD for KORD.
        identifiers += [each.str.replace(r"^K(?=\w{3}$)", "", regex=True) for each in identifiers]
    places = pd.DataFrame(dict(zip(_PLACE, _own_positions(stations), strict=True)))
    matches = [
        places.assign(key=spell(each)).merge(pd.DataFrame({"station": names, "key": spell(names)}), on="key")
        for spell in (_exactly, _loosely)
        for each in identifiers
    ]
    return max(matches, key=lambda match: match["station"].nunique())


def _texts(sheet: Sheet, column: int) -> pd.Series:
    return pd.Series(sheet.labels(column).categorical()).astype(object)


def _exactly(labels: pd.Series) -> pd.Series:
    return labels.astype(object)


def _loosely(labels: pd.Series) -> pd.Series:
    """Spreadsheets drop leading zeros."""
    return labels.astype(object).str.lower().str.lstrip("0").astype(object)

"""Where the inputs that a forecast value depends on lie."""

import numpy as np

from wxlens.data import EARTH_RADIUS_KM, Floats, Values, unit_vectors
from wxlens.plugin import Area, Sheet

UNITS = {"reach": "km", "radius": "km", "west": "%", "south edge": "°N", "north edge": "°N"}
_BULK = 0.9
_SAME_MERIDIAN = 1e-6


def reach(sheet: Sheet, gradient: Values, area: Area) -> Floats:
    """The numbers named in `UNITS`, from the gradient with respect to z-scores. Statics and forcings do not count.

    `reach` is the distance from the area to the farthest input with any influence, and the edges are the band of
    latitudes that holds all such. `radius` holds 90% of the absolute gradient. `west` is the share of it that lies
    west rather than east of the area's centre.
    """
    from scipy.spatial import KDTree

    influence = np.zeros(sheet.grid.size)
    for layer in sheet.layers:
        if not layer.kind.fixed:
            influence[layer.points] += np.abs(gradient[layer.rows])
    felt = np.flatnonzero(influence)
    if not len(felt):
        return np.full(len(UNITS), np.nan)
    influence, lat = influence[felt], sheet.grid.lat[felt]
    inputs, targets = unit_vectors(lat, sheet.grid.lon[felt]), unit_vectors(area.sites.lat, area.sites.lon)
    distance = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(KDTree(targets).query(inputs)[0] / 2, 1))
    radius = np.quantile(distance, _BULK, weights=influence, method="inverted_cdf")
    centre = area.weights @ targets
    eastward = inputs[:, 1] * centre[0] - inputs[:, 0] * centre[1]
    west, east = (influence[sign * eastward > _SAME_MERIDIAN].sum() for sign in (-1, 1))
    return np.array(
        [distance.max(), radius, 100 * west / (west + east) if west + east else np.nan, lat.min(), lat.max()]
    )

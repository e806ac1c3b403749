"""Compiled loops. Import this inside functions, so that listing the plugins does not load numba."""

from typing import Any

import numpy as np

from wxlens.data import compiled


@compiled
def neighbourhood_shares(
    probability: Any,
    happened: Any,
    known: Any,
    image: Any,
    periodic: bool,
    reach: int,
    forecast: Any,
    observed: Any,
) -> None:
    """Fill `forecast` and `observed` with the means of `probability` and `happened` within `reach` of each point.

    All are `[case, point]`, and `image[row, column]` says where the points lie. The inputs are 0 at points that
    are not `known`, and the outputs NaN. The cost does not grow with `reach`.
    """
    rows, columns = image.shape
    wraps = periodic and 2 * reach < columns
    sideways = reach if wraps else columns if periodic else min(reach, columns)
    for case in range(len(known)):
        # Each column's sums over the window's rows. The margins stay 0 unless the rows wrap.
        padded = np.zeros((columns + 2 * sideways + 1, 3))
        own, probabilities, events, mask = padded[sideways:], probability[case], happened[case], known[case]
        for row in range(-min(reach, rows), rows):
            for moved, sign in ((row + min(reach, rows), 1.0), (row - reach - 1, -1.0)):
                for column in range(columns if 0 <= moved < rows else 0):
                    point = np.uintp(image[moved, column])
                    own[column, 0] += sign * probabilities[point]
                    own[column, 1] += sign * events[point]
                    own[column, 2] += sign * mask[point]
            if row < 0:
                continue
            for column in range(sideways if wraps else 0):
                for field in range(3):
                    padded[column, field] = padded[columns + column, field]
                    own[columns + column, field] = own[column, field]
            expected = seen = points = 0.0
            for column in range(2 * sideways):
                expected += padded[column, 0]
                seen += padded[column, 1]
                points += padded[column, 2]
            ahead = padded[2 * sideways :]
            for column in range(columns):
                expected += ahead[column, 0]
                seen += ahead[column, 1]
                points += ahead[column, 2]
                point = np.uintp(image[row, column])
                share = 1 / points if mask[point] else np.nan
                forecast[case, point], observed[case, point] = expected * share, seen * share
                expected -= padded[column, 0]
                seen -= padded[column, 1]
                points -= padded[column, 2]


@compiled
def weighted_errors(forecast: Any, truth: Any, scored: Any, weights: Any, points: Any, errors: Any, roots: Any) -> None:
    """Fill `errors[case, 1 + member, point]`, after the truth's own zeros, each times the root of its point's weight.

    `roots` gets those factors: for the truth, and for as many members as it has rows. Both are 0 at gaps.
    """
    observed = np.empty(len(points))
    for case in range(len(forecast)):
        own = roots[case, 0]
        for at, point in enumerate(points):
            observed[at], own[at] = truth[case, point], np.sqrt(weights[point]) * scored[case, point]
        errors[case, 0] = 0
        for member in range(forecast.shape[1]):
            values, row = forecast[case, member], errors[case, 1 + member]
            for at in range(len(points)):
                row[at] = values[np.uintp(points[at])] - observed[at]
            for at in range(len(points) if roots.shape[1] > 1 else 0):
                roots[case, 1 + member, at] = own[at] if abs(row[at]) < np.inf else 0.0
            for at in range(len(points)):
                row[at] = row[at] * own[at] if abs(row[at]) < np.inf else 0.0


@compiled
def legendre(order: int, sines: Any, table: Any) -> None:
    """Fill `table[degree − order, latitude]` with the associated Legendre functions whose mean square is 1."""
    scale = 1.0
    for lower in range(1, order + 1):
        scale *= (2 * lower + 1) / (2 * lower)
    before, current = np.zeros(len(sines)), np.empty(len(sines))
    # Subnormal numbers are slow, so what is too small ever to matter becomes 0.
    for at in range(len(sines)):
        value = np.sqrt(scale) * (1 - sines[at] ** 2) ** (order / 2)
        current[at] = value if value > 1e-300 else 0.0
    coupling = 0.0
    for row in range(len(table)):
        degree = order + row + 1
        following = np.sqrt((degree**2 - order**2) / (4 * degree**2 - 1))
        inverse = 1 / following
        for at in range(len(sines)):
            value = current[at]
            table[row, at] = value if abs(value) > 1e-20 else 0.0
            current[at] = (sines[at] * value - coupling * before[at]) * inverse
            before[at] = value
        coupling = following

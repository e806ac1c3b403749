"""The compiled loop that applies regridding weights."""

from typing import Any

import numpy as np

from wxlens.data.compiling import compiled


@compiled
def apply_weights(fields: Any, rows: Any, columns: Any, least: float, out: Any) -> None:
    """`out[field] = rows · fields[field] · columnsᵀ`, as a mean over the values that are finite.

    Both matrices are CSR triples. Where the finite values weigh less than `least`, the result is NaN.
    """
    row_starts, row_sources, row_weights = rows
    column_starts, column_sources, column_weights = columns
    # A single row is a flat list of points, of which stations need too few to be worth a pass over all.
    flat = fields.shape[1] == 1
    sums = np.empty(0 if flat else fields.shape[2])
    weights = np.empty_like(sums)
    gathered = np.empty(len(column_sources) if flat else 0, fields.dtype)
    for field in range(fields.shape[0]):
        # In a loop of their own, many of these scattered reads wait for memory at once.
        for entry in range(len(gathered)):
            gathered[entry] = fields[field, 0, column_sources[entry]]
        for target_row in range(out.shape[1]):
            sums[:] = 0
            weights[:] = 0
            row_weight = 0.0
            for entry in range(row_starts[target_row], row_starts[target_row + 1]):
                line, row_weight = fields[field, row_sources[entry]], row_weights[entry]
                for column in range(len(sums)):
                    known = abs(line[column]) < np.inf
                    sums[column] += row_weight * (line[column] if known else 0.0)
                    weights[column] += row_weight if known else 0.0
            for target_column in range(out.shape[2]):
                total = weight = 0.0
                for entry in range(column_starts[target_column], column_starts[target_column + 1]):
                    column, share = column_sources[entry], column_weights[entry]
                    if not flat:
                        total += share * sums[column]
                        weight += share * weights[column]
                    elif abs(gathered[entry]) < np.inf:
                        total += share * row_weight * gathered[entry]
                        weight += share * row_weight
                out[field, target_row, target_column] = total / weight if weight >= least else np.nan

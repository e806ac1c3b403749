"""How many values the engine holds at once."""

BLOCK_VALUES = 1 << 21
"""Blocks of small fields hold about this many, which outweighs Python's overhead and stays in cache."""
VALUES_IN_FLIGHT = 1 << 27
"""Blocks are read side by side up to this size. Further threads work inside those blocks."""
WHOLE_VALUES = 1 << 28
"""A larger case is read in batches of members and, if its metrics allow, scored in tiles of points."""
PIECE_VALUES = 1 << 26
"""In such a batch or tile."""
MOST_VALUES = 1 << 32
"""A case that cannot be split is refused beyond this, which is 17 GB in float32."""

"""The sizes and inputs that every back end is held to."""

from hypothesis import strategies as st

from anne_core import _inputs

# The kernels decide in float64, so they are held to less than the 1e-5 that they promise.
TIGHT = 1e-6


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)})


ROW_EDGES = around(2, 8, 16, 32, 64, 128, 256, 512)
COLUMN_EDGES = around(2, 4, 8, 16, 32, 64, 128, 256)
# Every edge once, without the cost of every pair of them.
EDGE_SHAPES = [
    (n, COLUMN_EDGES[(7 * i + 3) % len(COLUMN_EDGES)]) for i, n in enumerate(ROW_EDGES)
] + [(37, d) for d in COLUMN_EDGES]

# Enough rows for several clusters and tiles; and the extremes of width.
STRAINING = [(kind, 800, 24) for kind in _inputs.KINDS] + [
    ("gaussian", 600, 1),
    ("gaussian", 900, 2),
    ("relu", 150, 4096),
    ("dominant_channel", 150, 4096),
    ("near_duplicates", 150, 4096),
]

kinds = st.sampled_from(list(_inputs.KINDS))
row_counts = st.sampled_from([n for n in ROW_EDGES if n < 300])
widths = st.sampled_from(COLUMN_EDGES)
seeds = st.integers(0, 2**16)

"""The column range of each descriptor in `Features.feature_vector` and in a row of `Features.parts`."""

import itertools

from s2s_engine.attributes import VALUE_COUNT


def _build_slices(**sizes: int) -> dict[str, slice]:
    """Return consecutive slices of `sizes`, then an open-ended one, because backbones differ in dimension."""
    starts = [0, *itertools.accumulate(sizes.values())]
    names, stops = [*sizes, "backbone"], [*starts[1:], None]
    return {name: slice(start, stop) for name, start, stop in zip(names, starts, stops, strict=True)}


# Stored pair metrics refer to these keys.
FEATURE_SLICES = _build_slices(attributes=VALUE_COUNT, main_colour=3, colours=189)

# Four blocks of the paper's five features, then the pooled backbone tokens. Each slice is one group in
# the error term of the transfer.
PART_SLICES = _build_slices(top_left=56, top_right=56, bottom_left=56, bottom_right=56)
PART_BLOCK_SLICE = slice(0, PART_SLICES["backbone"].start)

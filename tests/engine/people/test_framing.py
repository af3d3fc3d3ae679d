import numpy as np
import pytest

from s2s_engine.arrays import resize_image
from s2s_engine.backbone.checkpoint import GRID_SIZE, REGISTER_CELLS
from s2s_engine.people.framing import PATCH_BUDGET, frame_subject


@pytest.mark.parametrize("seed", range(20))
def test_frame_fits_patch_budget_and_maps_to_photo_coordinates(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(40, 900, 2)
    (top, bottom), (left, right) = np.sort(rng.choice(8, (2, 2), replace=False).reshape(2, 2)) * 16
    subject_mask = np.zeros((128, 128), np.float32)
    subject_mask[top:bottom, left:right] = 1
    frame = frame_subject(np.zeros((height, width, 3), np.uint8), subject_mask)

    assert len(frame.cells) == PATCH_BUDGET
    assert set(REGISTER_CELLS) <= set(frame.cells)
    assert set(np.flatnonzero(resize_image(frame.foreground, GRID_SIZE, GRID_SIZE) > 0.5)) <= set(frame.cells)
    rows, columns = np.nonzero(frame.foreground > 0.5)
    centre = frame.map_to_photo(np.array([columns.mean(), rows.mean()]) + 0.5) / (width, height)
    np.testing.assert_allclose(centre, np.array([left + right, top + bottom]) / 256, atol=0.03)

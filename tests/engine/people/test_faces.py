import numpy as np
import pytest
from skimage.data import astronaut

from s2s_engine.arrays import resize_image
from s2s_engine.people.faces import FaceBlurrer
from tests.support.synthetic_images import draw_landscape

# The normalised box of the astronaut's face, from the eyebrows to the chin.
FACE_BOX = np.array([0.36, 0.16, 0.52, 0.33])


@pytest.fixture(scope="module")
def blurrer(models_directory):
    return FaceBlurrer(models_directory)


def measure_sharpness(pixels):
    """Return the mean absolute second derivative, which is near zero for a smooth gradient."""
    return np.abs(np.diff(pixels.mean(axis=2), 2, axis=0)).mean()


def test_faces_of_all_sizes_are_blurred(blurrer):
    photo = resize_image(draw_landscape(), 1024, 768).copy()
    portraits = [(0, 256, 512), (520, 20, 256), (800, 300, 160), (600, 560, 120), (920, 10, 100)]
    for left, top, size in portraits:
        photo[top : top + size, left : left + size] = resize_image(astronaut(), size, size)
    blurred = blurrer.blur_faces(photo)
    for left, top, size in portraits:
        x0, y0, x1, y1 = np.rint(FACE_BOX * size + np.tile([left, top], 2)).astype(int)
        assert measure_sharpness(blurred[y0:y1, x0:x1]) < 0.2 * measure_sharpness(photo[y0:y1, x0:x1]), size


def test_close_up_and_truncated_faces_are_blurred(blurrer):
    for left, top, right, bottom in (160, 50, 290, 190), (200, 0, 512, 512):
        photo = astronaut()
        blurred = photo.copy()
        blurred[top:bottom, left:right] = blurrer.blur_faces(photo[top:bottom, left:right])
        eye = np.s_[92:112, 234:260]
        assert measure_sharpness(blurred[eye]) < 0.2 * measure_sharpness(photo[eye])


def test_clothing_is_not_blurred(blurrer):
    is_changed = (blurrer.blur_faces(astronaut()) != astronaut()).any(axis=2)
    assert is_changed[100:140, 200:250].mean() > 0.9
    assert is_changed[260:].mean() < 0.15


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 1024, 3), (1024, 3, 3)])
def test_extremely_narrow_photo_is_unchanged(blurrer, shape):
    photo = np.full(shape, 128, np.uint8)
    assert np.array_equal(blurrer.blur_faces(photo), photo)

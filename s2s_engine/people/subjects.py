"""Detects the subjects of a photo: its people, or else its foreground object."""

from dataclasses import astuple, dataclass

import numpy as np

from s2s_engine.people.framing import Frame, frame_subject
from s2s_engine.people.pose import Person, PoseEstimator
from s2s_engine.people.silhouette import extract_silhouette
from s2s_engine.people.skeleton import Skeleton
from s2s_engine.types import FloatArray, ImageArray

MIN_PERSON_PIXELS = 64
# In pixels. The garments of a person who fits in a smaller window are not recognisable.
MIN_ZOOM_WINDOW_SIZE = 112
# If people cover this fraction of the photo, it is a close-up unless it has the resolution for a crowd.
CLOSE_UP_FRACTION = 0.3
MIN_CROWD_WINDOW_SIZE = 224


@dataclass(frozen=True)
class Subject:
    frame: Frame
    skeleton: Skeleton | None  # None if no pose was detected
    is_segmented: bool  # whether `frame.foreground` excludes the background


def detect_subjects(photo: ImageArray, pose_estimator: PoseEstimator, max_people: int) -> list[Subject]:
    """Return between 1 and `max_people` subjects, most prominent first."""
    if subjects := _frame_people(photo, pose_estimator.detect_people(photo, max_people)):
        return subjects
    silhouette = extract_silhouette(photo)
    if silhouette and silhouette.has_uniform_background:
        return [Subject(frame_subject(photo, silhouette.mask), None, is_segmented=True)]
    person_mask = pose_estimator.segment_person(photo)
    is_filled = person_mask is not None and person_mask.mean() >= CLOSE_UP_FRACTION
    max_zoom = max(photo.shape) / (MIN_CROWD_WINDOW_SIZE if is_filled else MIN_ZOOM_WINDOW_SIZE)
    for zoom in (zoom for zoom in (2, 4) if zoom <= max_zoom):
        if subjects := _frame_people(photo, pose_estimator.detect_people(photo, max_people, zoom)):
            return subjects
    if person_mask is not None:
        return [Subject(frame_subject(photo, person_mask), None, is_segmented=True)]
    return [Subject(frame_subject(photo, silhouette.mask if silhouette else None), None, is_segmented=False)]


def frame_entire_photo(photo: ImageArray) -> Subject:
    return Subject(frame_subject(photo, None), None, is_segmented=False)


def _frame_people(photo: ImageArray, people: list[Person]) -> list[Subject]:
    masks = [(person, _compute_body_mask(person)) for person in people]
    return [
        Subject(frame_subject(photo, mask), person.skeleton, is_segmented=True)
        for person, mask in masks
        if np.count_nonzero(mask > 0.5) >= MIN_PERSON_PIXELS
    ]


def _compute_body_mask(person: Person) -> FloatArray:
    """Return the person's mask from the chin to the ankles, without adjacent people."""
    skeleton, (height, width) = person.skeleton, person.mask.shape
    columns, rows = (
        np.outer(np.arange(length), axis) / person.mask_scale
        for length, axis in ((width, (1, 0)), (height, (0, 1)))
    )
    # Both projections are affine, so a pixel's value is the sum of a row term and a column term.
    y, x = (
        project(rows)[:, None] + project(columns) - project(rows[0])
        for project in (skeleton.project_vertically, skeleton.project_horizontally)
    )
    joints = np.concatenate(astuple(skeleton))
    bottom = max(skeleton.project_vertically(joints).max() + 0.05, 1.5)
    left = min(skeleton.project_horizontally(joints).min() - 0.3, -0.7)
    right = max(skeleton.project_horizontally(joints).max() + 0.3, 0.7)
    return np.asarray(person.mask * ((y > -0.35) & (y < bottom) & (x > left) & (x < right)))

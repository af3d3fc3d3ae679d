"""Person detection, pose estimation and person segmentation with BlazePose."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from s2s_engine.arrays import resize_image
from s2s_engine.people.skeleton import Skeleton
from s2s_engine.runtime import LiteModel
from s2s_engine.types import FloatArray, ImageArray

DETECTOR_FILE = "pose_detection.tflite"
LANDMARKS_FILE = "pose_landmark_full.tflite"
SEGMENTATION_FILE = "selfie_segmentation.tflite"

DETECTOR_INPUT_SIZE = 224
LANDMARKS_INPUT_SIZE = 256
SEGMENTATION_INPUT_SIZE = 256
DETECTION_THRESHOLD = 0.5
# BlazePose has false positives on flat lays and on photos of legs only, but they rarely reach this score.
CONFIDENT_DETECTION_THRESHOLD = 0.7
PRESENCE_THRESHOLD = 0.5
# People below this fraction of the largest person's size are ignored as bystanders.
MIN_RELATIVE_SIZE = 0.45

# The BlazePose landmark indices of each joint pair in `Skeleton`: the person's right, then their left.
JOINT_LANDMARKS = np.array([[12, 11], [14, 13], [16, 15], [24, 23], [26, 25], [28, 27]])
MAX_MASK_SIZE = 384


@dataclass(frozen=True)
class Detection:
    hip_centre: FloatArray  # (2,): x and y in pixels
    above_head: FloatArray  # (2,): a point on the circle that encloses the body
    score: float

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.above_head - self.hip_centre))


@dataclass(frozen=True)
class Person:
    skeleton: Skeleton  # joints may be outside the photo
    mask: FloatArray  # covers the full photo: the probability that each pixel belongs to this person
    mask_scale: float  # mask pixels per photo pixel


class PoseEstimator:
    def __init__(self, models_directory: Path, threads: int) -> None:
        self._detector = LiteModel(models_directory / DETECTOR_FILE, threads)
        self._landmark_model = LiteModel(models_directory / LANDMARKS_FILE, threads)
        self._segmentation_model = LiteModel(models_directory / SEGMENTATION_FILE, threads)
        self._anchors = _build_anchors()

    def detect_people(self, photo: ImageArray, max_people: int, zoom: int = 1) -> list[Person]:
        """Return up to `max_people` people, most prominent first. `zoom` > 1 finds smaller people."""
        height, width = photo.shape[:2]
        detections = [
            detection
            for left, top, right, bottom in _compute_windows(width, height, zoom)
            for detection in self._detect_in_window(photo[top:bottom, left:right], (left, top))
        ]
        if not any(detection.score >= CONFIDENT_DETECTION_THRESHOLD for detection in detections):
            return []
        detections.sort(key=lambda detection: -_compute_prominence(detection, width))
        people: list[Person] = []
        min_radius = 0.0
        # Two extra candidates allow for false positives, while bounding the latency on crowds.
        for detection in detections[: max_people + 2]:
            if detection.radius < min_radius or any(_is_duplicate(detection, person) for person in people):
                continue
            if person := self._estimate_pose(photo, detection):
                people.append(person)
                min_radius = max(min_radius, MIN_RELATIVE_SIZE * detection.radius)
            if len(people) == max_people:
                break
        return people

    def segment_person(self, photo: ImageArray) -> FloatArray | None:
        """Return a person mask, or None if its confidence is low. Unlike the detector, this needs no face."""
        image = resize_image(photo, SEGMENTATION_INPUT_SIZE, SEGMENTATION_INPUT_SIZE)
        mask: FloatArray = self._segmentation_model.run(image[None].astype(np.float32) / 255)[0][0, :, :, 0]
        return mask if np.mean(mask > 0.9) > max(0.72 * np.mean(mask > 0.2), 0.04) else None

    def _detect_in_window(self, window: ImageArray, origin: tuple[int, int]) -> list[Detection]:
        height, width = window.shape[:2]
        scale = DETECTOR_INPUT_SIZE / max(height, width)
        size = np.maximum(np.rint([width * scale, height * scale]), 1).astype(int)
        left, top = (DETECTOR_INPUT_SIZE - size) // 2
        letterbox = np.zeros((DETECTOR_INPUT_SIZE, DETECTOR_INPUT_SIZE, 3), np.uint8)
        letterbox[top : top + size[1], left : left + size[0]] = resize_image(window, size[0], size[1])
        offsets, logits = self._detector.run(letterbox[None].astype(np.float32) / 127.5 - 1)

        scores = expit(logits[0, :, 0])
        is_detected = scores > DETECTION_THRESHOLD
        scores, offsets = scores[is_detected], offsets[0, is_detected]
        # (detections, 3, 2): the face centre, the hip centre and the point above the head.
        keypoints = (
            offsets[:, [[0, 1], [4, 5], [6, 7]]] + self._anchors[is_detected, None] - (left, top)
        ) / scale + origin
        face_sizes = np.abs(offsets[:, 2]) / scale

        # Weighted non-maximum suppression, by the distance between face centres.
        detections = []
        while len(scores):
            best = scores.argmax()
            in_cluster = np.linalg.norm(keypoints[:, 0] - keypoints[best, 0], axis=1) <= face_sizes[best] / 2
            mean_keypoints = np.average(keypoints[in_cluster], axis=0, weights=scores[in_cluster])
            _, hip_centre, above_head = mean_keypoints.astype(np.float32)
            detections.append(Detection(hip_centre, above_head, float(scores[best])))
            scores, keypoints, face_sizes = (
                scores[~in_cluster],
                keypoints[~in_cluster],
                face_sizes[~in_cluster],
            )
        return detections

    def _estimate_pose(self, photo: ImageArray, detection: Detection) -> Person | None:
        size = LANDMARKS_INPUT_SIZE
        up = (detection.above_head - detection.hip_centre) * 2.5 / size
        axes = np.array([[-up[1], -up[0]], [up[0], -up[1]]])
        crop_to_photo = np.column_stack([axes, detection.hip_centre - axes.sum(axis=1) * size / 2])
        crop = cv2.warpAffine(
            photo, crop_to_photo, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        landmarks, presence, mask_logits, *_ = self._landmark_model.run(crop[None].astype(np.float32) / 255)
        if presence.item() < PRESENCE_THRESHOLD:
            return None
        joints = (landmarks.reshape(-1, 5)[JOINT_LANDMARKS, :2] @ axes.T + crop_to_photo[:, 2]).astype(
            np.float32
        )
        if (joints[0, 1] - joints[0, 0]) @ axes[:, 0] < 0:
            joints = joints[:, ::-1]  # back view
        mask_scale = min(MAX_MASK_SIZE / max(photo.shape[:2]), 1)
        mask_size = [max(round(length * mask_scale), 1) for length in photo.shape[1::-1]]
        mask = cv2.warpAffine(expit(mask_logits[0, :, :, 0]), crop_to_photo * mask_scale, mask_size)
        return Person(Skeleton(*joints), np.asarray(mask, np.float32), mask_scale)


def _build_anchors() -> FloatArray:
    """Return (2254, 2): the anchor centre to which each detector output is relative."""
    anchors = []
    for grid_size, anchors_per_cell in ((28, 2), (14, 2), (7, 6)):
        centres = (np.arange(grid_size, dtype=np.float32) + 0.5) * DETECTOR_INPUT_SIZE / grid_size
        grid = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        anchors.append(grid.repeat(anchors_per_cell, axis=0))
    return np.concatenate(anchors)


def _compute_windows(width: int, height: int, zoom: int) -> list[tuple[int, int, int, int]]:
    """Return the full photo if `zoom` is 1, or else three overlapping squares along its longer axis."""
    if zoom == 1:
        return [(0, 0, width, height)]
    size = max(width, height, zoom) // zoom
    centres = [
        (width * fraction, height / 2) if width >= height else (width / 2, height * fraction)
        for fraction in (0.5 - 0.5 / zoom, 0.5, 0.5 + 0.5 / zoom)
    ]
    origins = [(max(int(x - size / 2), 0), max(int(y - size / 2), 0)) for x, y in centres]
    return [(left, top, left + size, top + size) for left, top in origins]


def _compute_prominence(detection: Detection, photo_width: int) -> float:
    """Score a detection by size, confidence and centrality, to identify the photo's intended subject."""
    centre_distance = min(abs(float(detection.hip_centre[0]) / photo_width - 0.5), 0.5)
    return detection.radius * detection.score * (1 - centre_distance)


def _is_duplicate(detection: Detection, person: Person) -> bool:
    hip_centre = person.skeleton.hips.mean(axis=0)
    return bool(np.linalg.norm(detection.hip_centre - hip_centre) < 0.2 * detection.radius)

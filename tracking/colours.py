"""What tells a person's pixels from the rest cheaply: the colours of their parts, and the room behind them."""

from functools import cache

import cv2
import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter

from ..base import Array
from ..body import JOINTS, BodyModel
from ..geometry import Camera

_PARTS = (
    ("pelvis",),
    ("spine1", "spine2", "spine3", "collar"),
    ("neck", "head"),
    ("hip",),
    ("knee",),
    ("ankle", "foot"),
    ("shoulder",),
    ("elbow",),
    ("wrist", "hand"),
)
PARTS = len(_PARTS)
"""Parts that are dressed alike. Left and right share one."""
LEVELS, HUES = 8, 20
BINS = LEVELS * HUES * HUES
MEMORY = 0.97
"""The share of what is known of a person's colours that outlasts a frame."""
NOISE = 5.0
"""Of a pixel that has not changed, in levels of 255."""
DARKEST_SHADOW = 0.35
BOX_MARGIN = 0.08


def part_of(joint: str) -> int:
    return next(n for n, names in enumerate(_PARTS) if joint.rpartition("_")[2] in names)


@cache
def face_parts(model: BodyModel) -> Array:
    """[F], the part that each face belongs to."""
    return np.array(list(map(part_of, JOINTS)), np.int32)[model.owners[model.faces[:, 0]]]


def shares(counts: Array) -> Array:
    """Histograms [..., BINS], smoothed and scaled to sum to one. No colour is ruled out."""
    blurred = gaussian_filter(counts.reshape(-1, LEVELS, HUES, HUES), (0, 0.6, 0.5, 0.5), radius=1).reshape(
        counts.shape
    )
    blurred = blurred + 1e-9
    return (0.98 * blurred / blurred.sum(-1, keepdims=True) + 0.02 / BINS).astype(np.float32)


class Palette:
    """The colours of one person's parts, over all views."""

    def __init__(self) -> None:
        self._counts = np.zeros((PARTS, BINS), np.float32)
        self.shares = shares(self._counts)
        """[PARTS, BINS]"""

    def learn(self, counts: Array) -> None:
        self._counts = MEMORY * self._counts + counts
        self.shares = 0.95 * shares(self._counts) + 0.05 * shares(self._counts.sum(0))


class Backdrop:
    """What one camera sees where nobody is. It is learnt as people move away, so no empty shot is needed."""

    def __init__(self, size: tuple[int, int], cam_from_world: Array) -> None:
        self.size, self._cam_from_world = size, cam_from_world
        self._plate = np.full((size[1], size[0], 3), np.nan, np.float32)
        self._counts = np.zeros(BINS, np.float32)

    def seen_from(self, camera: Camera) -> "Backdrop":
        """This one, or an empty one if the camera has moved."""
        return (
            self
            if np.allclose(camera.cam_from_world, self._cam_from_world)
            else Backdrop(self.size, camera.cam_from_world)
        )

    def likelihood(self, picture: Array, region: tuple[slice, slice], bins: Array) -> Array:
        """[H, W]: how well the room explains each pixel in the region, on the scale of `shares`."""
        self._expose_as(picture)
        return _likelihood(picture[region], self._plate[region], shares(self._counts)[bins])

    def glimpse(self, picture: Array, boxes: Array) -> None:
        """Fill in what is unknown from a picture of any size, outside the boxes [N, 4] of the people in it."""
        small = cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA)
        self._expose_as(small)
        wanted = np.isnan(self._plate[..., 0])
        for corners in boxes.reshape(-1, 2, 2) * self.size[0] / picture.shape[1]:
            margin = BOX_MARGIN * np.ptp(corners, axis=0).max()
            (left, top), (right, bottom) = np.maximum(corners + np.array([[-margin], [margin]]), 0).astype(int)
            wanted[top:bottom, left:right] = False
        self._plate[wanted] = small[wanted]

    def _expose_as(self, picture: Array) -> None:
        gain = _exposure(picture[::8, ::8], self._plate[::8, ::8])
        if not 0.5 < gain < 2:
            self._plate[:] = np.nan
        elif abs(gain - 1) > 0.005:
            self._plate *= gain

    def learn(self, picture: Array, region: tuple[slice, slice], bins: Array, covered: Array, margin_px: float) -> None:
        """Take in a picture, all but the pixels [H, W] of the region that people cover, and those near them."""
        clear = cv2.distanceTransform((~covered).astype(np.uint8), cv2.DIST_L2, 3) / margin_px
        kept = self._plate[region].copy()
        _refresh(picture[region], kept, clear)
        self._plate[:] = picture
        self._plate[region] = kept
        self._counts = 0.8 * self._counts + np.bincount(bins[::2, ::2][clear[::2, ::2] > 0.5], minlength=BINS)


def _exposure(picture: Array, plate: Array) -> float:
    ratios = (picture[..., 1] + 1.0) / (plate[..., 1] + 1)
    ratios = ratios[np.isfinite(ratios)]
    return float(np.median(ratios)) if len(ratios) else 1.0


@njit(cache=True, nogil=True, fastmath=True)
def colour_bins(picture: Array) -> Array:
    """[H, W]: brightness in coarse steps and hue in fine ones, since shading changes only the first."""
    bins = np.empty(picture.shape[:2], np.int32)
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            red, green, blue = picture[y, x, 0] + 12.0, picture[y, x, 1] + 12.0, picture[y, x, 2] + 12.0
            total = red + green + blue
            level = int(LEVELS * np.sqrt((total - 36) / 766))
            warm, leafy = (red - blue) / total, (2 * green - red - blue) / (1.7 * total)
            # Most colours are nearly grey, so the steps are finest there.
            first, second = (
                int(HUES / 2 * (1 + warm / (0.25 + abs(warm)) * 1.25)),
                int(HUES / 2 * (1 + leafy / (0.25 + abs(leafy)) * 1.2)),
            )
            bins[y, x] = (level * HUES + min(max(first, 0), HUES - 1)) * HUES + min(max(second, 0), HUES - 1)
    return bins


@njit(cache=True, nogil=True, inline="always")
def _unchanged(picture: Array, plate: Array, y: int, x: int) -> tuple[float, float]:
    """From 0 to 1, how well a pixel matches the plate as it is, and as it would be in another light."""
    both = seen = known = 1.0
    for channel in range(3):
        both += picture[y, x, channel] * plate[y, x, channel]
        seen += float(picture[y, x, channel]) ** 2
        known += plate[y, x, channel] ** 2
    light = min(max(both / known, DARKEST_SHADOW), 1.3)
    spread = 3 * NOISE**2 + 0.0004 * known
    same, relit = (seen - 2 * both + known) / spread, (seen - 2 * light * both + light**2 * known) / spread
    return 1 / (1 + same / 2) ** 4, 1 / (1 + relit) ** 4


@njit(cache=True, nogil=True, error_model="numpy")
def _likelihood(picture: Array, plate: Array, usual: Array) -> Array:
    likelihood = usual.copy()
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            if not np.isnan(plate[y, x, 0]):
                same, relit = _unchanged(picture, plate, y, x)
                likelihood[y, x] = same + 0.1 * relit + 0.15 * usual[y, x]
    return likelihood


@njit(cache=True, nogil=True, error_model="numpy")
def _refresh(picture: Array, plate: Array, clear: Array) -> None:
    """Near people, only what is unknown or unchanged goes into the plate: the rest may be a limb that was lost."""
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            if clear[y, x] > 2.5 or (clear[y, x] > 1 and np.isnan(plate[y, x, 0])):
                for channel in range(3):
                    plate[y, x, channel] = picture[y, x, channel]
            elif clear[y, x] > 0.2 and _unchanged(picture, plate, y, x)[1] > 0.3:
                for channel in range(3):
                    plate[y, x, channel] += 0.3 * (picture[y, x, channel] - plate[y, x, channel])

"""Each person's mask in a view: cheaply from the forecast and colours, or from Segment Anything."""

import cv2
import numpy as np
from numba import njit

from ..base import Array
from ..geometry.skeleton import COCO, LIMBS, TORSO
from ..perception import Segmenter
from .colours import BINS, PARTS
from .view import Render, View

STRIDE = 4
NEAR_M, FAR_M = 0.025, 0.12
"""The forecast is usually off by the first, and now and then by the second."""
FAR_SHARE = 0.1


def cheap_masks(view: View, render: Render) -> Array:
    """[P, H, W]: the chance that each pixel of the window shows each person."""
    people = len(render.crowd.vertices)
    coarse = render.labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    coarse = np.pad(coarse, (0, 1), mode="edge")
    planes = (coarse == np.arange(people * PARTS)[:, None, None]).astype(np.float32)
    near, far = (size_m / view.pixel_m / STRIDE for size_m in (NEAR_M, FAR_M))
    prior = np.stack(
        [(1 - FAR_SHARE) * cv2.GaussianBlur(p, (0, 0), near) + FAR_SHARE * cv2.GaussianBlur(p, (0, 0), far) for p in planes], -1
    )
    return _posterior(prior, np.ascontiguousarray(render.crowd.colours.T), view.bins, view.room)


def sam_masks(view: View, render: Render, segmenter: Segmenter) -> Array:
    """The same from SAM, prompted with the joints and the middles of limbs that the forecast shows to be in sight."""
    keypoints = render.crowd.keypoints
    points = np.concatenate([keypoints[:, COCO][:, 4:], keypoints[:, LIMBS].mean(2), keypoints[:, [TORSO]].mean(2)], 1)
    pixels = view.window.project(points)
    inside = view.window.lens.contains(pixels)
    x, y = np.moveaxis(np.where(inside[..., None], pixels - 1e-6, 0).round().astype(int), -1, 0)
    pixels[~inside | (render.drawing.person[y, x] != np.arange(len(points))[:, None])] = np.nan
    if np.isnan(pixels).all():
        return np.zeros((len(points), *view.bins.shape), np.float32)
    left, top, right, bottom = view.box
    masks = segmenter(view.small[top:bottom, left:right], pixels)
    return (masks / np.maximum(masks.sum(0), 1)).astype(np.float32)


def doubt(masks: Array, render: Render) -> float:
    """The share of the people's pixels on which the masks and the forecast disagree, or the masks cannot decide."""
    expected = render.drawing.person[::2, ::2] == np.arange(len(masks))[:, None, None]
    return float(np.abs(masks[:, ::2, ::2] - expected).sum() / max(expected.sum(), 1))


def colour_counts(view: View, render: Render, masks: Array) -> Array:
    """[P, PARTS, BINS]: the colours of the pixels on which the masks and the bodies agree."""
    y, x = np.nonzero(render.labels[::2, ::2] >= 0)
    labels = render.labels[2 * y, 2 * x]
    weights = masks[labels // PARTS, 2 * y, 2 * x] ** 2
    return np.bincount(labels * BINS + view.bins[2 * y, 2 * x], weights, len(masks) * PARTS * BINS).reshape(-1, PARTS, BINS)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _posterior(prior: Array, colours: Array, bins: Array, room: Array) -> Array:
    people = prior.shape[2] // PARTS
    masks = np.zeros((people, *bins.shape), np.float32)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            here, colour = prior[y // STRIDE, x // STRIDE], colours[bins[y, x]]
            total, empty = 0.0, 1.0
            for person in range(people):
                chance = 0.0
                for label in range(person * PARTS, (person + 1) * PARTS):
                    chance += here[label] * colour[label]
                    empty -= here[label]
                masks[person, y, x] = chance
                total += chance
            total += max(empty, 0.01) * room[y, x]
            for person in range(people):
                masks[person, y, x] /= total
    return masks

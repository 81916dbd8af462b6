"""Each person's mask in a view: cheaply from the forecast and colours, or from Segment Anything."""

from collections.abc import Sequence
from concurrent.futures import Executor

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
ANYWHERE = np.float32(0.001)
"""The chance of a part far from its forecast. It lets a limb that was lost show in the mask."""


def cheap_masks(render: Render) -> Array:
    """[P, H, W]: the chance that each pixel of the window shows each person."""
    view, people = render.view, len(render.crowd.vertices)
    coarse = render.labels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    coarse = np.pad(coarse, (0, 1), mode="edge")
    planes = (coarse == np.arange(people * PARTS)[:, None, None]).astype(np.float32)
    near, far = (size_m / view.pixel_m / STRIDE for size_m in (NEAR_M, FAR_M))
    prior = np.stack(
        [
            (1 - FAR_SHARE) * cv2.GaussianBlur(p, (0, 0), near) + FAR_SHARE * cv2.GaussianBlur(p, (0, 0), far)
            for p in planes
        ],
        -1,
    )
    return _posterior(prior + ANYWHERE, np.ascontiguousarray(render.crowd.colours.T), view.bins, view.room)


def sam_masks(renders: Sequence[Render], segmenter: Segmenter, pool: Executor) -> list[Array]:
    """The same from SAM, prompted with the joints and the middles of limbs that the forecast shows to be in sight."""

    def prompts(render: Render) -> Array:
        keypoints = render.crowd.keypoints
        points = [keypoints[:, COCO][:, 4:], keypoints[:, LIMBS].mean(2), keypoints[:, [TORSO]].mean(2)]
        pixels = render.view.window.project(np.concatenate(points, 1))
        pixels[render.drawing.at(pixels)[0] != np.arange(len(pixels))[:, None]] = np.nan
        return pixels

    found = segmenter(
        [each.view.small[each.view.region] for each in renders], np.array(list(map(prompts, renders))), pool
    )
    return [(masks / np.maximum(masks.sum(0), 1)).astype(np.float32) for masks in found]


def overlap(render: Render) -> bool:
    """Whether one person is drawn against another."""
    left, right = render.drawing.person[::2, :-2:2], render.drawing.person[::2, 2::2]
    return bool(((left != right) & (left >= 0) & (right >= 0)).any())


def packed(chance: Array, view: View) -> tuple[Array, bytes]:
    """A person's mask in the window as the edges of its box in the picture, and a PNG of what lies within them."""
    # The opening drops specks of the room that happen to have the person's colours.
    mask = cv2.morphologyEx((chance > 0.5).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    box, png = boxed(mask)
    return (box + np.tile(view.box[:2], 2)) * np.tile(
        np.divide(view.picture.shape[1::-1], view.small.shape[1::-1]), 2
    ), png


def boxed(mask: Array) -> tuple[Array, bytes]:
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return np.full(4, np.nan), b""
    png = cv2.imencode(".png", mask[y : y + height, x : x + width], [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    return np.array([x, y, x + width, y + height]), png.tobytes()


def doubt(masks: Array, render: Render) -> float:
    """The share of the people's pixels on which the masks and the forecast disagree, or the masks cannot decide."""
    expected = render.drawing.person[::2, ::2] == np.arange(len(masks))[:, None, None]
    return float(np.abs(masks[:, ::2, ::2] - expected).sum() / max(expected.sum(), 1))


def colour_counts(render: Render, masks: Array) -> Array:
    """[P, PARTS, BINS]: the colours of the pixels on which the masks and the bodies agree."""
    y, x = np.nonzero(render.labels[::2, ::2] >= 0)
    labels = render.labels[2 * y, 2 * x]
    weights = masks[labels // PARTS, 2 * y, 2 * x] ** 2
    return np.bincount(labels * BINS + render.view.bins[2 * y, 2 * x], weights, len(masks) * PARTS * BINS).reshape(
        -1, PARTS, BINS
    )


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

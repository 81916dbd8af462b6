"""Masks and visibility in the views of glasses. They are drawn from the bodies that the standing cameras tracked."""

from collections.abc import Sequence

import numpy as np

from ..body import draw
from ..capture import Take
from ..geometry import length
from .masks import boxed
from .person import Person

OWN_HEAD_M = 0.25
"""Skin this near to the glasses is the wearer's own head, which they do not see."""


def annotate_worn_views(people: Sequence[Person], take: Take) -> None:
    first = len(take.fixed.footage)
    for tick, view in np.argwhere(take.frames[:, first:] >= 0) + np.array([0, first]):
        there = [
            (filmed, body) for each in people if (body := each.at(tick)) and (filmed := each.trail.samples[tick].filmed)
        ]
        if not there:
            continue
        camera, skins = take.cameras(tick)[view], np.concatenate([body.vertices.numpy() for _, body in there])
        skins[length(skins - camera.centre) < OWN_HEAD_M] = np.nan
        drawing = draw(camera, skins, there[0][1].shaped.model.faces, (0, 0, *camera.lens.size))
        visible = drawing.shows(camera, np.concatenate([body.keypoints.numpy() for _, body in there]))
        for n, (filmed, _) in enumerate(there):
            filmed.visible[view] = visible[n]
            filmed.boxes[view], filmed.masks[view] = boxed((drawing.person == n).astype(np.uint8))

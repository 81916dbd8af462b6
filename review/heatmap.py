"""Where each subject was touched over a take, painted on their body from the front and from behind."""

from pathlib import Path

import cv2
import numpy as np

from ..base import Array, atomic
from ..body import Shaped, draw
from ..dataset import Annotations
from ..geometry import Camera, Lens, look_at
from .overlay import shading, write_text

SIDE_PX = 480
UNTOUCHED = 190


def write_heat_map(path: Path, annotations: Annotations) -> None:
    bodies, contacts = annotations.bodies, annotations.contacts
    if bodies is None or contacts is None:
        raise ValueError(f"{annotations.take} has no contact labels")
    heat, rows = contacts.heat(), []
    for name, shaped, own in zip(annotations.subjects, bodies.shapes, heat, strict=True):
        paint = np.where(own[:, None] > 0, _palette(own / max(heat.max(), 1e-9)), UNTOUCHED)
        rows.append(np.hstack([_painted(shaped, paint, side) for side in (1, -1)]))
        write_text(rows[-1], name, (8, 20))
    legend = _palette(np.linspace(0, 1, 2 * SIDE_PX))[None].repeat(24, 0)
    write_text(legend, "seldom", (8, 17))
    write_text(legend, f"in {heat.max():.0%} of frames", (2 * SIDE_PX - 160, 17))
    with atomic(path) as draft:
        draft.write_bytes(cv2.imencode(".png", np.vstack([*rows, legend])[..., ::-1])[1].tobytes())


def _palette(levels: Array) -> Array:
    return cv2.applyColorMap((60 + 170 * levels).astype(np.uint8)[:, None], cv2.COLORMAP_INFERNO)[:, 0, ::-1]


def _painted(shaped: Shaped, paint: Array, side: int) -> Array:
    skin, faces = shaped.vertices.numpy()[None], shaped.model.faces
    middle = (skin[0].min(0) + skin[0].max(0)) / 2
    lens = Lens.centred((SIDE_PX, SIDE_PX), 2.3 * SIDE_PX)
    camera = Camera(lens, look_at(middle + np.array([0, 0, 5.0 * side]), middle, np.array([0.0, 1, 0])))
    drawing = draw(camera, skin, faces, (0, 0, SIDE_PX, SIDE_PX))
    return np.maximum(drawing.interpolate(paint * shading(camera, skin, faces)), 30).astype(np.uint8)

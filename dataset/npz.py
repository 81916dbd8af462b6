"""A take as one file of plain arrays."""

import tempfile
from pathlib import Path

import numpy as np

from ..base import Array, write_arrays
from ..fitting.contact import Kind
from ..geometry.chain import windows
from ..geometry.skeleton import COCO
from .annotations import Annotations

_LABELS: dict[str, Kind] = {"contact": "other", "self_contact": "self", "floor_contact": "floor"}


def export_npz(annotations: Annotations, path: Path) -> None:
    """Write the arrays of the stages that have run."""
    rig, bodies = annotations.rig, annotations.bodies
    arrays: dict[str, Array] = {
        "time_s": annotations.time_s,
        "cameras": np.array(rig.names),
        "cam_from_world": np.array([camera.cam_from_world for camera in rig.at(annotations.time_s[0])]),
        "offset_s": np.array([mount.clock.offset_s for mount in rig.mounts]),
        "scale": np.array(rig.scale),
    }
    if tracks := annotations.tracks:
        arrays |= {
            "subjects": np.array(annotations.subjects),
            "keypoints3d": annotations.keypoints3d[:, :, COCO],
            "uncertainty_mm": 1000 * tracks.uncertainty_m[:, :, COCO],
            "measured": tracks.measured[:, :, COCO],
            "support": tracks.support[:, :, COCO],
        }
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as scratch:
        if bodies:
            # An hour of two people is 12 GB of vertices, so they pass through the disk.
            vertices = np.memmap(
                scratch, np.float32, "w+", shape=(*bodies.translation.shape[:2], *bodies.shapes[0].vertices.shape)
            )
            for frames, _ in windows(len(vertices), 200, 0):
                vertices[frames] = bodies.vertices(frames)
            arrays |= {"vertices": vertices, "faces": bodies.faces}
        if contacts := annotations.contacts:
            arrays |= {name: contacts.labels(kind) for name, kind in _LABELS.items()}
        write_arrays(path, arrays, compress=False)

"""A take's pictures with their keypoints and masks, as COCO has them: data to train a pose network on."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from ..base import Progress, silent
from ..capture import Session, Video
from ..geometry.skeleton import COCO
from ..perception.coco import HIDDEN, Photo
from .annotations import Annotations

TRUSTED_M = 0.06
"""A keypoint that is less certain than this is left unlabelled."""


def coco_photos(annotations: Annotations, session: Session, progress: Progress = silent) -> Generator[Photo]:
    """Each camera's picture at each time, if a subject is in it."""
    tracks, names = annotations.tracks, annotations.rig.names
    for view, camera in enumerate(names):
        progress(f"Writing {annotations.take}", view, len(names))
        video = session.footage_of(annotations.rig.mounts[view])
        if tracks is None or not isinstance(video, Video):
            return
        shown = np.isfinite(tracks.boxes[:, :, view, 0])
        ticks, lens = np.flatnonzero(shown.any(1)).tolist(), annotations.rig.mounts[view].lens
        pixels = annotations.keypoints2d(camera)[:, :, COCO]
        labelled = lens.contains(pixels) & (tracks.uncertainty_m[..., COCO] < TRUSTED_M)
        pixels = (pixels + 0.5) * np.divide(video.picture_size, video.size) - 0.5
        labels = np.concatenate([pixels, (labelled * (HIDDEN + tracks.visible[:, :, view, COCO]))[..., None]], -1)
        with closing(video.pictures(annotations.frames[ticks, view].tolist())) as pictures:
            for tick, picture in zip(ticks, pictures, strict=True):
                people = [
                    (labels[tick, person], annotations.mask(tick, person, camera, video.picture_size))
                    for person in np.flatnonzero(shown[tick]).tolist()
                ]
                yield Photo(f"{annotations.session}/{annotations.take}/{camera}/{tick:06d}", picture, people)

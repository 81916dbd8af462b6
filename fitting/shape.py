"""A subject's shape. It is a stage of its own, so that it is fixed once and serves every take."""

import numpy as np

from ..base import Array
from ..body import BodyModel, settle
from ..body.solver import likeliest_betas, shape_evidence
from ..tracking import Tracks
from .evidence import keypoint_term, outline_term, starting_body

FRAMES = 24
ROUNDS = 5


def fit_shape(tracks: Tracks, person: int, model: BodyModel) -> Array:
    """The betas of a subject, from the best seen frame in each of several stretches of the take."""
    present = np.flatnonzero(tracks.present[:, person])
    stretches = np.array_split(present, min(FRAMES, len(present)))
    frames = np.array([stretch[tracks.support[stretch, person].sum((1, 2)).argmax()] for stretch in stretches])
    body, keypoints = starting_body(model.shaped(), tracks, person, frames), keypoint_term(tracks, person, frames)
    terms = [keypoints]
    for _ in range(ROUNDS):
        shaped = model.shaped(likeliest_betas(*shape_evidence(body, terms)))
        body = settle(shaped.posed(body.pose), terms, 2)
        terms = [keypoints, outline_term(tracks, person, frames, body)]
    return body.shaped.betas

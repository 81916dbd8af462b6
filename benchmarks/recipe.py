"""Time the fit beside the published recipe, on the same tracks of a scene whose truth is known.

The recipe is L-BFGS on 6D rotations: ten epochs each of 50 steps on the placement, 20 on the shape and 120 on the pose,
then ten of 10 steps with collision from a 32^3 grid. In its favour, it starts from our closed-form pose, its grid is
rebuilt only once an epoch, and it sees no more of the take than is asked for.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import roma
import torch
from accuracy import opened, true_keypoints
from cyclopts import run
from torch import Tensor

from clinch4d.base import Array
from clinch4d.body import BETAS, BodyModel, Pose, default_body, first_pose
from clinch4d.body.distance import Surface
from clinch4d.body.model import tensor
from clinch4d.dataset import load
from clinch4d.fitting import fit, fit_shape
from clinch4d.geometry.skeleton import COCO, LIMBS
from clinch4d.simulation import measure

EPOCHS, GRID = 10, 32


def main(scene: Path, results: Path, *, frames: int = 40) -> None:
    """Print CPU seconds and joint errors. `results` is a take that `clinch4d run` made of the scene."""
    take, model = load(results)[0], default_body()
    whole, count = take.tracks, len(take.time_s)
    by_frame = {each.name: getattr(whole, each.name) for each in fields(whole)}
    tracks = replace(whole, **{name: each[:frames] for name, each in by_frame.items() if len(each) == count})
    true, figures = true_keypoints(scene, opened(scene / "session"))[:frames], {}

    def ours() -> Array:
        shapes = [model.shaped(fit_shape(tracks, person, model)) for person in range(len(tracks.subjects))]
        return fit(tracks, take.rig, take.lag_s[:frames], shapes).keypoints

    ours()  # Loads the compiled kernels, for both.
    torch.set_num_threads(1)
    for name, method in (("ours", ours), ("recipe", lambda: recipe(tracks.keypoints, model))):
        started = time.process_time()
        error = measure(method()[:, :, COCO], true).joints_m.mean()
        figures |= {
            f"{name}_cpu_s": round(time.process_time() - started, 1),
            f"{name}_mm": round(1000 * float(error), 1),
        }
    print(json.dumps(figures))


class Subject:
    def __init__(self, keypoints: Array, model: BodyModel) -> None:
        pose = first_pose(model.shaped(), keypoints)
        self.model, self.wanted = model, tensor(keypoints)
        parts = pose.rotations[:, :1, :, :2], pose.translation, torch.zeros(BETAS), pose.rotations[:, 1:, :, :2]
        self.orient, self.shift, self.betas, self.joints = (
            each.contiguous().clone().requires_grad_() for each in parts
        )

    def skin(self) -> Tensor:
        shaped = self.model.shaped()
        vars(shaped)["vertices"] = shaped.vertices + self.model.vertex_sites.shape_directions @ self.betas
        return shaped.posed(
            Pose(roma.special_gramschmidt(torch.cat([self.orient, self.joints], 1)), self.shift)
        ).vertices

    def loss(self, skin: Tensor) -> Tensor:
        """Equation 1 without its last term."""
        points = tensor(self.model.keypoint_regressor) @ skin
        limbs = (points[:, LIMBS[:, 0]] - points[:, LIMBS[:, 1]]).norm(dim=-1)
        errors_m = (points - self.wanted, limbs - limbs.mean(0), limbs[:, ::2] - limbs[:, 1::2], points.diff(2, dim=0))
        priors = (self.joints - torch.eye(3)[:, :2]).square().mean() + 0.1 * self.betas.square().mean()
        return (
            1e4 * sum(weight * each.square().mean() for weight, each in zip((1, 0.1, 0.1, 0.3), errors_m, strict=True))
            + priors
        )


def recipe(keypoints: Array, model: BodyModel) -> Array:
    people, surface = [Subject(each, model) for each in keypoints.swapaxes(0, 1)], Surface(model.template, model.faces)
    for one in people:
        for steps, free in (
            (50, [one.orient, one.shift]),
            (20, [one.betas]),
            (120, [one.orient, one.shift, one.joints]),
        ):
            for _ in range(EPOCHS):
                descend(free, steps, lambda one=one: one.loss(one.skin()))
    for _ in range(EPOCHS):
        depths = [depth_field(one.skin().detach(), surface) for one in people]

        def loss(depths: list[Callable[[Tensor], Tensor]] = depths) -> Tensor:
            skins = [one.skin() for one in people]
            inside = [depth(skin).square() for a, skin in enumerate(skins) for b, depth in enumerate(depths) if a != b]
            return sum(map(Subject.loss, people, skins)) + 10 * sum((each / (each + 0.05**2)).mean() for each in inside)

        descend([each for one in people for each in (one.orient, one.shift, one.joints)], 10, loss)
    return np.stack([model.keypoint_regressor @ one.skin().detach().numpy() for one in people], 1)


def descend(free: Sequence[Tensor], steps: int, loss: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(free, max_iter=steps, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward(inputs=list(free))
        return value

    optimizer.step(closure)


def depth_field(skins: Tensor, surface: Surface) -> Callable[[Tensor], Tensor]:
    """How deep points [T, N, 3] are in a body [T, V, 3], by a grid for each frame."""
    low, high = skins.aminmax(dim=1, keepdim=True)
    centre, half = (low + high) / 2, 0.6 * (high - low).amax(2, keepdim=True)
    cells = torch.cartesian_prod(*[torch.linspace(-1, 1, GRID)] * 3).flip(1)
    grids = [
        surface.signed_distance(at + size * cells, skin, 0.0)[0]
        for at, size, skin in zip(centre, half, skins, strict=True)
    ]
    depth = (-torch.stack(grids)).clamp_min(0).view(-1, 1, GRID, GRID, GRID)
    return lambda points: torch.nn.functional.grid_sample(
        depth, ((points - centre) / half)[:, None, None], align_corners=True
    )


if __name__ == "__main__":
    run(main)

"""The default body: Anny (Apache-2.0, CC0 assets), baked once into SMPL's arrays.

Its parameters have SMPL's layout and conventions but another shape space and mesh: they are not SMPL's values.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..base import Array, Progress, models_folder, read_arrays, silent, write_arrays
from ..geometry import frame_from
from ..geometry.skeleton import KEYPOINTS
from .decimate import decimate
from .model import BETAS, JOINTS, PARENTS, BodyModel, Pose, tensor
from .regressor import regressor

NAME = "anny-1"
"""The number rises with any change to the bake."""
VERTICES = 6890
SAMPLES = 400
_SMPL_FROM_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
# fmt: off
_BONES = {
    "pelvis": "root", "spine1": "spine04", "spine2": "spine02", "spine3": "spine01", "neck": "neck01", "head": "head",
    "hip": "upperleg01", "knee": "lowerleg01", "ankle": "foot", "foot": "toe3-1", "collar": "clavicle",
    "shoulder": "upperarm01", "elbow": "lowerarm01", "wrist": "wrist", "hand": "finger3-1",
    "index": "finger2-1", "pinky": "finger5-1",
}
# fmt: on
_ADULTS: dict[str, tuple[float, float]] = {
    "gender": (0, 1),
    "age": (0.6, 0.9),
    "muscle": (0.1, 1),
    "weight": (0.1, 1),
    "height": (0.2, 0.6),
    "proportions": (0, 1),
}


@cache
def _stored(path: Path) -> BodyModel:
    return BodyModel.from_arrays(read_arrays(path))


def default_body(progress: Progress = silent) -> BodyModel:
    """The default body, baked into the models folder on first use."""
    path = models_folder() / f"{NAME}.npz"
    if not path.exists():
        progress("Building the body model (once, about a minute)", 0, 1)
        write_arrays(path, bake().arrays())
        progress("Building the body model (once, about a minute)", 1, 1)
    return _stored(path)


def bake() -> BodyModel:
    import anny

    source = anny.Anny(local_changes="default", skinning_method="lbs")
    vertices, heads = _population(source)
    theirs = anny.KeypointsRegressor.coco(source)
    coco = dict(zip(theirs.labels, theirs.regression_weights.numpy(), strict=True))
    kept, faces = decimate(vertices.mean(0), _skin_faces(source.faces.numpy()), VERTICES)
    skin = vertices[:, kept]
    nearest_kept = KDTree(skin.mean(0)).query(vertices.mean(0))[1]

    def bone_head(name: str) -> Array:
        return regressor(skin, heads[:, source.bone_labels.index(_bone(name))], np.zeros(VERTICES))

    def keypoint(name: str) -> Array:
        if name not in coco:
            return bone_head(name)
        return regressor(skin, coco[name] @ vertices, np.bincount(nearest_kept, coco[name], VERTICES))

    _, spread, directions = np.linalg.svd((skin - skin.mean(0)).reshape(SAMPLES, -1), full_matrices=False)
    directions = (directions[:BETAS].T * spread[:BETAS] / np.sqrt(SAMPLES)).reshape(-1, 3, BETAS)
    # A singular vector's sign is arbitrary; fix it, so that betas mean the same on every machine.
    directions *= np.sign(np.einsum("vi,vib->b", skin.mean(0) + 1, directions))
    joints, keypoints = np.array([bone_head(name) for name in JOINTS]), np.array([keypoint(name) for name in KEYPOINTS])
    return _in_t_pose(BodyModel(skin.mean(0), directions, joints, keypoints, _skin_weights(source)[kept], faces))


def _bone(name: str) -> str:
    side, _, part = name.rpartition("_")
    return _BONES[part] + {"": "", "left": ".L", "right": ".R"}[side]


def _population(source: Any) -> tuple[Array, Array]:  # noqa: ANN401
    """Vertices and bone heads of a seeded sample of adults, about their pelvises."""
    rng = np.random.default_rng(0)
    traits = {name: torch.tensor(rng.uniform(*span, SAMPLES)) for name, span in _ADULTS.items()}
    measures = sorted(label for label in source.local_change_labels if label.startswith("measure-"))
    changes = {label: torch.tensor(rng.normal(0, 0.25, SAMPLES).clip(-1, 1)) for label in measures}
    with torch.no_grad():
        rest = source(phenotype_kwargs=traits, local_changes_kwargs=changes)
    vertices, heads = (rest[name].numpy() @ _SMPL_FROM_ANNY.T for name in ("rest_vertices", "rest_bone_heads"))
    return vertices - heads[:, :1], heads - heads[:, :1]


def _skin_faces(faces: Array) -> Array:
    """The largest piece of the mesh, which leaves out the eyeballs and the tongue."""
    piece = connected_components(coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel()))))[1]
    return faces[piece[faces[:, 0]] == np.bincount(piece).argmax()]


def _skin_weights(source: Any) -> Array:  # noqa: ANN401
    """Anny's weights, with each of its bones handed to the SMPL joint that it hangs from."""
    joints = {_bone(name): index for index, name in enumerate(JOINTS)}
    for side in "LR":
        joints |= {f"toe{n}-1.{side}": joints[f"toe3-1.{side}"] for n in range(1, 6)}
        joints |= {f"finger{n}-1.{side}": joints[f"finger3-1.{side}"] for n in range(2, 6)}
    owners: list[int] = []
    for label, parent in zip(source.bone_labels, source.bone_parents, strict=True):
        owners.append(joints[label] if label in joints else owners[int(parent)])
    shares = np.eye(len(JOINTS))[owners][source.vertex_bone_indices.numpy()]
    return np.einsum("vb,vbj->vj", source.vertex_bone_weights.numpy(), shares)


def _in_t_pose(model: BodyModel) -> BodyModel:
    """Rest in SMPL's T, with the skin chosen so that Anny's own A pose, which is nearer to life, stays exact."""
    joints = dict(zip(JOINTS, model.joint_regressor @ model.template, strict=True))
    keypoints = dict(zip(KEYPOINTS, model.keypoint_regressor @ model.template, strict=True))
    x, y, z = np.eye(3)
    a_from_t: dict[str, Array] = {}
    for side, sign in (("left", 1), ("right", -1)):
        hip, knee, ankle, shoulder, elbow, wrist, hand = (
            joints[f"{side}_{name}"] for name in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist", "hand")
        )
        hinge = np.cross(elbow - shoulder, wrist - elbow)
        thumbwards = keypoints[f"{side}_index"] - keypoints[f"{side}_pinky"]
        a_from_t |= {
            f"{side}_hip": frame_from(knee - hip, x) @ frame_from(-y, x).T,
            f"{side}_knee": frame_from(ankle - knee, x) @ frame_from(-y, x).T,
            f"{side}_ankle": np.eye(3),
            f"{side}_shoulder": frame_from(elbow - shoulder, hinge) @ frame_from(sign * x, -sign * y).T,
            f"{side}_elbow": frame_from(wrist - elbow, thumbwards) @ frame_from(sign * x, z).T,
            f"{side}_wrist": frame_from(hand - wrist, thumbwards) @ frame_from(sign * x, z).T,
        }
    world = np.tile(np.eye(3), (len(JOINTS), 1, 1))
    for joint, name in enumerate(JOINTS[1:], 1):
        world[joint] = a_from_t.get(name, world[PARENTS[joint]])
    inverse = Rotation.from_matrix(world[[0, *PARENTS[1:]]] @ world.mT).as_rotvec()
    straightened = model.shaped().posed(Pose.from_vectors(inverse[None], np.zeros((1, 3))))

    # The template and its shape directions are all linear in the joints, so they go through together.
    a_skin = np.concatenate([model.template[..., None], model.shape_directions], -1)
    a_joints = np.tensordot(model.joint_regressor, a_skin, 1)
    t_joints = straightened.carry(tensor(a_joints))[0].numpy()
    shifts = np.tensordot(model.skin_weights, a_joints - world @ t_joints, 1)
    t_skin = np.linalg.solve(np.tensordot(model.skin_weights, world, 1), a_skin - shifts)
    betas = np.vstack([np.ones(SAMPLES), np.random.default_rng(0).normal(size=(BETAS, SAMPLES))])
    skins, targets = np.moveaxis(t_skin @ betas, -1, 0), np.moveaxis(t_joints @ betas, -1, 1)
    t_regressor = np.array([regressor(skins, *pair) for pair in zip(targets, model.joint_regressor, strict=True)])
    floats = (t_skin[..., 0], t_skin[..., 1:], t_regressor, model.keypoint_regressor, model.skin_weights)
    return BodyModel(*(np.ascontiguousarray(array, np.float32) for array in floats), faces=model.faces)

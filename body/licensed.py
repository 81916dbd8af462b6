"""Files that users license for themselves: SMPL and SMPL-X models, and SMPLify's pose prior. No code in them runs."""

import codecs
import copyreg
import pickle
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array

from ..base import Array, InputError
from .default import default_body
from .matching import with_keypoints_of
from .mixture import PoseMixture
from .model import BETAS, JOINTS, PARENTS, BodyModel

LARGEST_BYTES = 1 << 30
MOST_VERTICES = 65535
_KINDS = {24: "smpl", 52: "smplh", 55: "smplx"}
_WRISTS = (JOINTS.index("left_wrist"), JOINTS.index("right_wrist"))
_SHARED_JOINTS = 22
_WHERE = "Register at https://smpl.is.tue.mpg.de or https://smpl-x.is.tue.mpg.de and download it"


def find_model(path: Path, gender: str = "neutral") -> Path:
    """The file itself, or the one for a gender in a folder as its makers ship it."""
    if path.is_file():
        return path
    files = [
        file
        for depth in ("*", "*/*", "*/*/*")
        for file in sorted(path.glob(depth))
        if file.suffix.lower() in (".npz", ".pkl")
    ]
    for file in files:
        if not file.name.startswith(".") and {gender, gender[0]} & set(file.stem.lower().split("_")):
            return file
    raise InputError(f"{path}: has no {gender} body model, such as SMPL_{gender.upper()}.pkl. {_WHERE}.")


def read_model(path: Path) -> BodyModel:
    """SMPL as it is. SMPL-X and SMPL+H keep flat hands and a still face, and their last two joints move nothing."""
    names = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
    template, shapes, bends, joints, weights, tree, faces = _arrays(path, names, f"an SMPL or SMPL-X model. {_WHERE}")
    size, count = template.size // 3, tree.size // 2
    expected = [
        (size, 3),
        (size, 3, BETAS),
        (size, 3, 9 * count - 9),
        (count, size),
        (size, count),
        (2, count),
        (faces.size // 3, 3),
    ]
    found = (template, shapes := np.atleast_1d(shapes)[..., :BETAS], bends, joints, weights, tree, faces)
    if (
        count not in _KINDS
        or [each.shape for each in found] != expected
        or tuple(tree[0, 1:_SHARED_JOINTS]) != PARENTS[1:_SHARED_JOINTS]
        or not (faces.size and faces.min() >= 0 and faces.max() < size <= MOST_VERTICES)
    ):
        raise InputError(f"{path}: does not have the skeleton and the {BETAS} shapes of SMPL or SMPL-X. {_WHERE}.")
    if count > len(JOINTS):
        parents, carrier = tree[0].astype(int), list(range(_SHARED_JOINTS))
        for joint in range(_SHARED_JOINTS, count):
            carrier.append(carrier[min(parents[joint], joint - 1)])
        weights = weights @ np.eye(len(JOINTS))[carrier]
        joints = np.vstack([joints[:_SHARED_JOINTS], *(joints[parents == wrist].mean(0) for wrist in _WRISTS)])
        bends = np.pad(bends[..., : 9 * _SHARED_JOINTS - 9], ((0, 0), (0, 0), (0, 18)))
    template, shapes, joints, weights, bends = (
        np.ascontiguousarray(each, np.float32) for each in (template, shapes, joints, weights, bends)
    )
    model = BodyModel(
        template, shapes, joints, np.zeros((0, size)), weights, faces.astype(np.int32), bends, _KINDS[count]
    )
    return with_keypoints_of(default_body(), model)


def read_prior(path: Path) -> PoseMixture:
    what = "SMPLify's gmm_08.pkl. Register at https://smplify.is.tue.mpg.de and download it"
    means, covariances, weights = _arrays(path, ("means", "covars", "weights"), what)
    shape = (weights.size, 3 * len(JOINTS) - 3)
    if means.shape != shape or covariances.shape != (*shape, shape[1]) or np.linalg.eigvalsh(covariances).min() <= 0:
        raise InputError(f"{path}: is not {what}.")
    return PoseMixture.of(means, covariances, weights)


def _arrays(path: Path, names: Sequence[str], what: str) -> list[Array]:
    if not path.is_file():
        raise InputError(f"{path}: is missing. It should be {what}.")
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path}: is larger than the limit of {LARGEST_BYTES >> 20} MB. It should be {what}.")
    try:
        with path.open("rb") as file:
            content: Mapping[str, Any] = (
                np.load(file) if path.suffix.lower() == ".npz" else _DataOnly(file, encoding="latin1").load()
            )
            return [np.asarray_chkfinite(content[name], float) for name in names]
    except (pickle.UnpicklingError, zipfile.BadZipFile, EOFError, LookupError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path}: is damaged, or is not {what}.") from None


class _StandIn:
    """Takes the place of a chumpy array or a SciPy matrix, and keeps only its numbers."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:  # noqa: ANN401
        state = self.state
        if "x" in state:
            return np.asarray(state["x"], dtype)
        shape, layout = state.get("_shape") or state["shape"], type(self).__name__[:3]
        if layout == "coo":
            return coo_array((state["data"], state.get("coords") or (state["row"], state["col"])), shape).toarray()
        matrix = {"csc": csc_array, "csr": csr_array}[layout]((state["data"], state["indices"], state["indptr"]), shape)
        matrix.check_format()
        return matrix.toarray()


def _empty_array(*_: object) -> Array:
    return np.empty(0)


class _DataOnly(pickle.Unpickler):
    """Builds arrays and plain containers, and refuses every other class or function."""

    def find_class(self, module: str, name: str) -> Any:  # noqa: ANN401
        known = {
            ("numpy", "_reconstruct"): _empty_array,
            ("numpy", "ndarray"): _StandIn,  # Only ever handed to the line above.
            ("numpy", "dtype"): np.dtype,
            ("numpy", "scalar"): _empty_array,
            ("numpy", "_frombuffer"): lambda data, dtype, shape, order: np.frombuffer(data, dtype).reshape(
                shape, order=order
            ),
            ("_codecs", "encode"): lambda text, _: codecs.latin_1_encode(text)[0],
            **{(old, "_reconstructor"): copyreg._reconstructor for old in ("copy_reg", "copyreg")},  # pyright: ignore[reportAttributeAccessIssue]
            **{(old, kind.__name__): kind for old in ("__builtin__", "builtins") for kind in (object, set)},
        }
        if module.startswith(("chumpy", "scipy.sparse")):
            return type(name, (_StandIn,), {})
        if found := known.get((module.partition(".")[0], name)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name}")

"""Exact signed distances between closed meshes, by one Warp kernel."""

# Warp reads a kernel's annotations and calls as its own language, which a Python type checker cannot follow.
# pyright: reportInvalidTypeForm=false, reportArgumentType=false, reportCallIssue=false
# pyright: reportAttributeAccessIssue=false, reportOperatorIssue=false

import threading
from functools import cache

import numpy as np
import warp as wp

from ..base import Array
from ..base.native import hushed

wp.config.log_level = wp.LOG_ERROR
DEEPEST_M = 0.2
"""No point of a body is further than this from its skin."""
_STARTING = threading.Lock()


@wp.kernel(enable_backward=False)
def _nearest(mesh: wp.uint64, points: wp.array(dtype=wp.vec3), found: wp.array(dtype=wp.vec4)):  # noqa: ANN202
    i = wp.tid()
    # Winding numbers keep the sign right where a body passes through itself, as at a bent elbow.
    hit = wp.mesh_query_point_sign_winding_number(mesh, points[i], DEEPEST_M)
    found[i] = wp.vec4(0.0, 0.0, 0.0, DEEPEST_M)
    if hit.result:
        away = points[i] - wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v)
        outward = hit.sign * wp.normalize(away)
        found[i] = wp.vec4(outward[0], outward[1], outward[2], hit.sign * wp.length(away))


def signed_distance(points: Array, vertices: Array, faces: Array) -> tuple[Array, Array]:
    """Distances [N], negative inside and capped at `DEEPEST_M`, and the unit directions [N, 3] in which they grow."""
    with _STARTING:
        _start()
    corners, skin = (
        wp.array(faces.ravel(), dtype=wp.int32, device="cpu"),
        wp.array(vertices, dtype=wp.vec3, device="cpu"),
    )
    mesh = wp.Mesh(skin, corners, support_winding_number=True, bvh_constructor="median")
    found = wp.empty(len(points), dtype=wp.vec4, device="cpu")
    wp.launch(_nearest, len(points), [mesh.id, wp.array(points, dtype=wp.vec3, device="cpu"), found], device="cpu")
    result = np.array(found.numpy())
    return result[:, 3], result[:, :3]


@cache
def _start() -> None:
    with hushed():  # It warns of every machine that has no GPU.
        wp.init()
    wp.load_module(__name__, device="cpu")

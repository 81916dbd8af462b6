"""Exact signed distances from a mesh, by one Warp kernel that works in torch's own memory, on the CPU or CUDA."""

# Warp reads a kernel's annotations and calls as its own language, which a Python type checker cannot follow.
# pyright: reportInvalidTypeForm=false, reportArgumentType=false, reportCallIssue=false
# pyright: reportAttributeAccessIssue=false, reportOperatorIssue=false

import threading
from contextlib import nullcontext
from functools import cache

import torch
import warp as wp
from torch import Tensor

from ..base.native import hushed

wp.config.log_level = wp.LOG_ERROR
DEEPEST_M = 0.2
"""No point of a body is further than this from its skin."""
_STARTING = threading.Lock()


@wp.kernel(enable_backward=False)
def _nearest(mesh: wp.uint64, points: wp.array(dtype=wp.vec3), found: wp.array(dtype=wp.vec4), corner: wp.array(dtype=int)):  # noqa: ANN202
    i = wp.tid()
    # Winding numbers keep the sign right where a body passes through itself, and near the hole of a limb left out.
    hit = wp.mesh_query_point_sign_winding_number(mesh, points[i], DEEPEST_M)
    found[i] = wp.vec4(0.0, 0.0, 0.0, DEEPEST_M)
    corner[i] = 0
    if hit.result:
        away = points[i] - wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v)
        outward = hit.sign * wp.normalize(away)
        found[i] = wp.vec4(outward[0], outward[1], outward[2], hit.sign * wp.length(away))
        corner[i] = wp.mesh_get_index(mesh, 3 * hit.face + int(wp.argmax(wp.vec3(hit.u, hit.v, 1.0 - hit.u - hit.v))))


def signed_distance(points: Tensor, vertices: Tensor, faces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For float32 points [N, 3] and a mesh with int32 faces, all on one device: distances [N], negative inside and
    capped at `DEEPEST_M`; the unit directions [N, 3] in which they grow; and the vertex [N] nearest to each foot.
    """
    device, on_cuda = str(points.device), points.is_cuda
    with _STARTING:
        _start(device)
    found, corner = points.new_empty(len(points), 4), faces.new_empty(len(points))
    with wp.ScopedStream(wp.stream_from_torch(torch.cuda.current_stream(device))) if on_cuda else nullcontext():
        skin, corners = wp.from_torch(vertices.contiguous(), wp.vec3), wp.from_torch(faces.flatten())
        mesh = wp.Mesh(skin, corners, support_winding_number=True, bvh_constructor="lbvh" if on_cuda else "median")
        arrays = wp.from_torch(points.contiguous(), wp.vec3), wp.from_torch(found, wp.vec4), wp.from_torch(corner)
        wp.launch(_nearest, len(points), [mesh.id, *arrays], device=device)
        if on_cuda:  # The mesh is freed on return.
            wp.synchronize_stream()
    return found[:, 3], found[:, :3], corner


@cache
def _start(device: str) -> None:
    with hushed():  # It warns of every machine that has no GPU.
        wp.init()
    wp.load_module(__name__, device=device)

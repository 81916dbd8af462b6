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

from ..base import Array
from ..base.native import hushed

wp.config.log_level = wp.LOG_ERROR
DEEPEST_M = 0.2
"""No point of a body is further than this from its skin."""
_STARTING = threading.Lock()


@wp.func
def _encloses(mesh: wp.uint64, point: wp.vec3, direction: wp.vec3) -> bool:
    """Whether a ray leaves more surfaces than it enters. Unlike parity, this holds where a body overlaps itself."""
    winding = float(0.0)  # noqa: UP018
    start = point
    for _ in range(32):
        hit = wp.mesh_query_ray(mesh, start, direction, 1.0e3)
        if not hit.result:
            break
        winding += wp.sign(wp.dot(hit.normal, direction))
        start += (hit.t + 5.0e-6) * direction
    return winding > 0.0


@wp.kernel(enable_backward=False)
def _nearest(  # noqa: ANN202
    mesh: wp.uint64,
    points: wp.array(dtype=wp.vec3),
    within_m: float,
    found: wp.array(dtype=wp.vec4),
    corner: wp.array(dtype=int),
):
    i = wp.tid()
    sign = float(1.0)  # noqa: UP018
    reach_m = float(within_m)
    oblique = wp.vec3(0.48, 0.6, 0.64)
    # The second ray guards against a hole, as where a limb has been left out.
    if _encloses(mesh, points[i], oblique):  # noqa: SIM102
        if _encloses(mesh, points[i], -oblique):
            sign = -1.0
            reach_m = DEEPEST_M
    hit = wp.mesh_query_point_no_sign(mesh, points[i], reach_m)
    found[i] = wp.vec4(0.0, 0.0, 0.0, wp.inf)
    corner[i] = 0
    if hit.result:
        away = points[i] - wp.mesh_eval_position(mesh, hit.face, hit.u, hit.v)
        outward = sign * wp.normalize(away)
        found[i] = wp.vec4(outward[0], outward[1], outward[2], sign * wp.length(away))
        corner[i] = wp.mesh_get_index(mesh, 3 * hit.face + int(wp.argmax(wp.vec3(hit.u, hit.v, 1.0 - hit.u - hit.v))))


class Surface:
    """A mesh's faces, to measure from in any pose. Each thread builds its tree once, at rest, then refits it."""

    def __init__(self, rest: Array, faces: Array, device: str | torch.device = "cpu") -> None:
        self._rest = torch.tensor(rest, dtype=torch.float32, device=device)
        self._corners = torch.tensor(faces.ravel(), dtype=torch.int32, device=device)
        self._threads = threading.local()

    def signed_distance(self, points: Tensor, vertices: Tensor, within_m: float) -> tuple[Tensor, Tensor, Tensor]:
        """From float32 points [N, 3] to the mesh with these vertices: distances [N], negative inside and infinite past
        `within_m` outside; the unit directions [N, 3] in which they grow; and the vertex [N] nearest to each foot.
        """
        device = str(self._rest.device)
        with _STARTING:
            _start(device)
        found, corner = points.new_empty(len(points), 4), self._corners.new_empty(len(points))
        with (
            wp.ScopedStream(wp.stream_from_torch(torch.cuda.current_stream(device)))
            if points.is_cuda
            else nullcontext()
        ):
            if not hasattr(self._threads, "mesh"):
                self._threads.mesh = wp.Mesh(wp.from_torch(self._rest, wp.vec3), wp.from_torch(self._corners))
            mesh = self._threads.mesh
            mesh.points = wp.from_torch(vertices.contiguous(), wp.vec3)  # Which refits the tree.
            outputs = wp.from_torch(found, wp.vec4), wp.from_torch(corner)
            wp.launch(
                _nearest,
                len(points),
                [mesh.id, wp.from_torch(points.contiguous(), wp.vec3), within_m, *outputs],
                device=device,
            )
        return found[:, 3], found[:, :3], corner


@cache
def _start(device: str) -> None:
    with hushed():  # It warns of every machine that has no GPU.
        wp.init()
    wp.load_module(__name__, device=device)

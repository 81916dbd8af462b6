"""The rig from above, with how far each camera misses the people."""

from pathlib import Path

import cv2
import numpy as np

from ..base import Array, atomic
from ..calibration import Calibration
from ..calibration.trust import DOUBTED_M
from ..geometry import frame_from, unit
from ..geometry.stage import aim_point, up_direction
from .overlay import write_text

SIDE_PX = 800
GOOD, DOUBTED, GRID = [110, 220, 120], [255, 150, 60], (60, 60, 60)


def write_rig_plot(path: Path, calibration: Calibration) -> None:
    whole, gaps_m = calibration.fullest
    rig = whole.fixed
    cameras = rig.at(0)
    aim, up = aim_point(cameras), up_direction(cameras)
    across = frame_from(up, np.eye(3)[np.abs(up).argmin()])[:, 1:] * [1, -1]
    reach_m = 1.4 * max(np.abs((camera.centre - aim) @ across).max() for camera in cameras)
    picture = np.full((SIDE_PX, SIDE_PX, 3), 28, np.uint8)

    def pixel(spot_m: Array) -> list[int]:
        return (SIDE_PX / 2 * (1 + spot_m / reach_m)).round().astype(int).tolist()

    for line in pixel(np.arange(-int(reach_m), int(reach_m) + 1)):
        picture[line : line + 1], picture[:, line : line + 1] = GRID, GRID
    for name, camera in zip(rig.names, cameras, strict=True):
        spot, gap_m = (camera.centre - aim) @ across, gaps_m[name]
        colour, ahead = GOOD if gap_m <= DOUBTED_M[0] else DOUBTED, unit(camera.cam_from_world[2, :3] @ across)
        cv2.arrowedLine(picture, pixel(spot), pixel(spot + 0.12 * reach_m * ahead), colour, 2, cv2.LINE_AA, 0, 0.25)
        cv2.circle(picture, pixel(spot), 6, colour, -1, cv2.LINE_AA)
        x, y = pixel(spot - [0, np.copysign(0.05 * reach_m, ahead[1])])
        write_text(
            picture,
            f"{name}: " + ("not judged" if np.isnan(gap_m) else f"{1000 * gap_m:.0f} mm"),
            (x - 55, y + 5),
            colour,
        )
    write_text(picture, f"From above, on a 1 m grid. Placed by {calibration.method}. Scale: {rig.scale}.", (10, 22))
    write_text(picture, "Beside each camera: how far it misses the people whom the others place.", (10, 44))
    with atomic(path) as draft:
        cv2.imencode(".png", picture[..., ::-1])[1].tofile(draft)

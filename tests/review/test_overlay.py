import numpy as np

from clinch4d.review.overlay import close_up
from clinch4d.simulation import Shoot, ring


def test_a_close_up_and_its_camera_agree_even_past_the_edge_of_the_picture():
    camera, point = ring(Shoot()).at(0)[0], np.array([0.3, 0.2, 0.1])
    pixel, picture = camera.project(point), np.zeros((720, 1280, 3), np.uint8)
    y, x = np.mgrid[:720, :1280]
    picture[np.hypot(x - pixel[0], y - pixel[1]) < 6] = 255
    tile, zoomed = close_up(picture, camera, pixel + np.array([40, 150]), 600, 300)
    np.testing.assert_allclose(np.argwhere(tile[..., 0] > 127).mean(0)[::-1], zoomed.project(point), atol=0.5)

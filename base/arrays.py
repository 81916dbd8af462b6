"""The array type. Shapes stand in docstrings and comments, with these letters:

T frames, P people, C cameras, K keypoints, J joints of a body, V vertices, F faces, N anything.
"""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

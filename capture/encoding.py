"""Writing video, for previews and generated sessions."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from ..base import Array, atomic


def write_video(path: Path, pictures: Iterable[Array], size: tuple[int, int], rate_hz: float) -> None:
    """RGB pictures of an even width and height as H.264, which every player opens."""
    with atomic(path) as draft, av.open(draft.absolute(), "w") as container:
        rate = Fraction(rate_hz).limit_denominator(1001)
        stream = container.add_stream(
            "libx264", rate, {"crf": "20", "preset": "veryfast", "g": "30"}, width=size[0], height=size[1]
        )
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())

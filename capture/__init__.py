"""A session folder: its settings, its footage with exact frame times, and its takes."""

from .openpose import KeypointFiles
from .session import Footage, Session, open_session
from .settings import Settings
from .takes import Take, find_takes
from .video import Video

__all__ = ["Footage", "KeypointFiles", "Session", "Settings", "Take", "Video", "find_takes", "open_session"]

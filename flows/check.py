"""What a session holds and what is wrong with it, from its files' headers and sound alone."""

from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from ..base import InputError
from ..calibration import find_shots, what_is_given
from ..capture import Footage, Session, Video, open_session
from ..capture.session import named
from ..capture.video import period

COLUMNS = ("Camera", "Recording", "Seconds", "Picture", "Mode", "Shot", "Start", "By")


def checked_session(folder: Path) -> tuple[Table, list[str], list[str]]:
    """A row for each recording, how the cameras will be placed, and the faults."""
    session, shots, lines = open_session(folder), [], []
    faults = list(session.faults)
    try:
        shots, unmatched = find_shots(session)
        faults += unmatched
        faults += [
            f"{folder / 'session.toml'}: take {take.name} is in shot {take.shot}, of {len(shots)}. Correct it."
            for take in session.settings.takes
            if take.shot > len(shots)
        ]
        lines += _plan(session)
    except InputError as error:
        faults += [] if str(error) in faults else [str(error)]
    places = {
        (camera, n): (str(number), f"{timing.clock.offset_s + start_s:.3f} s", timing.clock.by)
        for number, shot in enumerate(shots, 1)
        for camera, timing in shot.items()
        for n, start_s in timing.recordings
    }
    rows = [
        *((camera, n, each) for camera, own in session.recordings.items() for n, each in enumerate(own)),
        *((camera, 0, glasses.video) for camera, glasses in session.glasses.items()),
        *((camera, -1, video) for camera, video in session.spoilt),
    ]
    table = Table(*COLUMNS, box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for camera, n, footage in rows:
        table.add_row(*map(Text, (camera, *_described(footage), *places.get((camera, n), ("-", "", "left out")))))
    return table, lines, faults


def _described(footage: Footage) -> tuple[str, str, str, str]:
    step_s = period(footage.time_s)
    seconds, rate = f"{footage.time_s[-1] + step_s:.1f}", f"{round(1 / step_s, 2):g} Hz"
    if not isinstance(footage, Video):
        return footage.path.name, seconds, rate, "keypoints"
    mode, more = footage.mode, f" +{len(footage.parts) - 1}" if footage.parts[1:] else ""
    words = mode.model, mode.field, "stabilised" * mode.stabilised, "silent" * (not footage.has_sound)
    return footage.path.name + more, seconds, "{}x{} ".format(*footage.size) + rate, ", ".join(filter(None, words))


def _plan(session: Session) -> list[str]:
    given, _, adapted = what_is_given(session)
    if given:
        return ["The cameras are placed by calibration.toml.", *adapted]
    settings, model = session.settings, named(session.folder, "colmap").is_dir()
    ways = {
        "the COLMAP model": model,
        "the board": settings.board,
        "the scan of the room": session.scan or session.photos or session.glasses,
    }
    way = next((name for name, there in ways.items() if there), "the room as they see it, or else by the people")
    guessed = ["Nothing gives the scale, so it will be estimated. Add [scale] to session.toml."]
    return [
        f"The cameras will be placed by {way}.",
        *([] if settings.scale or session.glasses or way == "the board" else guessed),
    ]

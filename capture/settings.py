"""session.toml"""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from .documents import Table, checked, read_toml

Name = Annotated[str, Field(min_length=1, max_length=80)]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError("a name is used twice")
    return names


def _folder_name(name: str) -> str:
    if name.startswith(".") or re.search(r'[\x00-\x1f/\\:*?"<>|]', name):
        raise ValueError('names a folder, so it cannot start with a dot or hold / \\ : * ? " < > |')
    return name


Names = Annotated[tuple[Name, ...], AfterValidator(_distinct)]
Gender = Annotated[Literal["neutral", "male", "female"], BeforeValidator(lambda word: str(word).strip().lower())]


class _Strict(Table):
    model_config = ConfigDict(extra="forbid")


class TakeSettings(_Strict):
    name: Annotated[Name, AfterValidator(_folder_name)]
    shot: int = Field(default=1, ge=1)
    start_s: float = Field(default=0, ge=0)
    end_s: float | None = Field(default=None, gt=0)
    subjects: Names = ()


class Scale(_Strict):
    """A taped distance between two cameras, or the height of the tallest subject."""

    cameras: tuple[Name, Name] | None = None
    distance_m: float | None = Field(default=None, gt=0, le=100)
    height_m: float | None = Field(default=None, ge=0.5, le=2.5)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.cameras is None) != (self.distance_m is None) or not (self.distance_m or self.height_m):
            raise ValueError("give cameras and distance_m, or height_m")
        _distinct(self.cameras or ())
        return self


class Board(_Strict):
    """A ChArUco board."""

    columns: int = Field(ge=3, le=40)
    rows: int = Field(ge=3, le=40)
    square_m: float = Field(ge=0.005, le=1)
    marker_share: float = Field(default=0.75, gt=0, lt=1)
    dictionary: str = "DICT_4X4_1000"


class Settings(_Strict):
    fps: float | None = Field(default=None, ge=1, le=1000)
    """The rate of keypoint files and folders of frames, which carry none."""
    rate_hz: float | None = Field(default=None, ge=1, le=1000)
    """The rate of the annotations."""
    contact_distance_m: float = Field(default=0.01, gt=0, le=0.1)
    subjects: Names = ()
    takes: tuple[TakeSettings, ...] = ()
    scale: Scale | None = None
    board: Board | None = None
    readout_s: float | None = Field(default=None, ge=0, le=0.1)
    """The rolling shutter's time from the top row to the bottom one, for cameras whose files do not give it."""
    gender: dict[Name, Gender] = Field(default_factory=dict)
    """Which of a user's body models each subject gets."""

    def gender_of(self, subject: str) -> str:
        return next((each for name, each in self.gender.items() if name.casefold() == subject.casefold()), "neutral")

    @model_validator(mode="after")
    def _genders_have_subjects(self) -> Self:
        listed = {name.casefold() for each in (self, *self.takes) for name in each.subjects}
        for name in _distinct(tuple(self.gender)):
            if name.casefold() not in listed and not re.fullmatch(r"subject\d\d+", name.casefold()):
                raise ValueError(f"[gender] names {name}, who is not among the subjects")
        return self

    @model_validator(mode="after")
    def _takes_differ(self) -> Self:
        _distinct(tuple(take.name for take in self.takes))
        return self


def read_settings(path: Path) -> Settings:
    return checked(Settings, read_toml(path), path) if path.exists() else Settings()

"""The networks and the body model of a run. Its output folder remembers them, so a rerun need not name them again."""

import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel

from ..base import InputError, atomic, models_folder
from ..body import BodyModel, default_body
from ..body.licensed import find_model, read_model
from ..capture.documents import checked, read_text
from ..perception import Choices, Networks
from ..perception.networks import Profile
from ..perception.weights import POSE_MODELS, SAM_MODELS
from ..simulation.trial import passes_trial
from .keys import digest, sampled

DEFAULT = "default"


class Setup(BaseModel, frozen=True):
    """What is None is as the output folder has it, or else the default."""

    profile: Profile | None = None
    pose: str | None = None
    sam: str | None = None
    body: str | None = None
    pose_prior: str | None = None

    def in_folder(self, out: Path) -> Self:
        """These choices on top of the folder's own."""
        path = out / "run.json"
        earlier = checked(type(self), read_text(path), path) if path.exists() else type(self)()
        if self.profile and earlier.profile and self.profile != earlier.profile:
            raise InputError(
                f"{out}: began with the {earlier.profile} profile, and keeps it. Give --out another folder."
            )
        names = {"cpu", "gpu", DEFAULT, *POSE_MODELS, *SAM_MODELS}
        given = self.model_dump(exclude_none=True).items()
        return earlier.model_copy(
            update={key: each if each in names else str(Path(each).expanduser().resolve()) for key, each in given}
        )

    def remember(self, out: Path) -> None:
        with atomic(out / "run.json") as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    def with_profile(self) -> Self:
        return self if self.profile else self.model_copy(update={"profile": machine_profile()})

    @property
    def choices(self) -> Choices:
        usual = Choices.of(self.profile or "cpu")
        return replace(usual, **{key: each for key, each in (("pose", self.pose), ("sam", self.sam)) if _given(each)})

    @property
    def device(self) -> str:
        """For fitting, which can be redone on a machine that has no GPU."""
        return self.choices.device if torch.cuda.is_available() else "cpu"

    @property
    def networks_key(self) -> str:
        """It changes when a user's model is trained further."""
        choices = self.choices
        paths = [Path(each) for each in (choices.pose, choices.sam) if Path(each).is_absolute()]
        files = [file for path in paths for file in ([path] if path.is_file() else sorted(path.glob("*.safetensors")))]
        return digest(choices, [sampled(file) for file in files])

    def body_model(self, gender: str) -> BodyModel:
        return _body_model(find_model(Path(body), gender)) if (body := _given(self.body)) else default_body()

    @property
    def prior_path(self) -> Path | None:
        return Path(prior) if (prior := _given(self.pose_prior)) else None


def _given(choice: str | None) -> str | None:
    return None if choice == DEFAULT else choice


_body_model = cache(read_model)


@cache
def machine_profile() -> Profile:
    """gpu, if this machine has one on which that profile has once tracked a generated hug correctly."""
    if not torch.cuda.is_available():
        return "cpu"
    passed = models_folder() / f"gpu-passed-{digest(torch.cuda.get_device_name(), torch.__version__)}"
    if not passed.exists():
        print("Testing the gpu profile, once.", file=sys.stderr)
        try:
            with tempfile.TemporaryDirectory() as folder:
                if not passes_trial(Networks.load(Choices.of("gpu")), Path(folder)):
                    raise RuntimeError("it misplaced the joints of a generated scene")
        except (InputError, RuntimeError) as error:
            print(f"Using the cpu profile, since the gpu profile failed its test: {error}", file=sys.stderr)
            return "cpu"
        passed.touch()
    return "gpu"

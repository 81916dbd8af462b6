"""Network weights: where they come from, and their SHA-256. They are fetched on first use and checked on every use."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch
from huggingface_hub import hf_hub_url

from ..base import InputError, models_folder

pooch.get_logger().setLevel("WARNING")
_NPM_PACKAGE = "@mediapipe/pose@0.5.1675469404"


@dataclass(frozen=True)
class Weights:
    name: str
    sha256: dict[str, str | None]
    """By file name. The defaults are pinned; other models are taken as their publishers have them."""
    hub: tuple[str, str] | None = None
    """A repository and commit on huggingface.co. Without it, the files are in Google's npm package."""

    def fetch(self) -> Path:
        """The folder that holds the files."""
        folder = models_folder() / self.name
        for file, sha256 in self.sha256.items():
            url = f"https://cdn.jsdelivr.net/npm/{_NPM_PACKAGE}/{file}"
            download: Any = pooch.HTTPDownloader(progressbar=True, timeout=300, chunk_size=1 << 20)
            if self.hub:
                url = hf_hub_url(self.hub[0], file, revision=self.hub[1])
            elif shutil.which("npm"):
                download = _from_npm
            if not (folder / file).exists():
                print(f"Downloading {self.name}/{file}", file=sys.stderr)
            try:
                pooch.retrieve(url, sha256 and f"sha256:{sha256}", fname=file, path=folder, downloader=download)
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
                cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
                raise InputError(
                    f"{folder / file}: could not be downloaded ({cause}). "
                    f"Run `clinch4d models`, with the same options, on a machine that is online, "
                    f"and copy its folder to {models_folder()}."
                ) from None
        return folder


def _from_npm(url: str, output: str, _: object) -> None:
    """A downloader for pooch that goes through npm, and so through the mirror that a lab has set up for it."""
    with tempfile.TemporaryDirectory() as folder:
        command = [shutil.which("npm") or "npm", "pack", "--loglevel=error", "--no-update-notifier", _NPM_PACKAGE]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            member = archive.extractfile(f"package/{url.rpartition('/')[2]}")
            Path(output).write_bytes(member.read() if member else b"")


BLAZEPOSE = Weights(
    "blazepose", {"pose_landmark_heavy.tflite": "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe"}
)
DETR = Weights(
    "detr-resnet-50",
    {
        "config.json": "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
        "model.safetensors": "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    },
    ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"),
)
SAM = Weights(
    "sam2.1-hiera-tiny",
    {
        "config.json": "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
        "model.safetensors": "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    },
    ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"),
)


def _published(repository: str) -> Weights:
    return Weights(repository.partition("/")[2], {"config.json": None, "model.safetensors": None}, (repository, "main"))


POSE_MODELS = {
    "blazepose": BLAZEPOSE,
    "vitpose-base": _published("usyd-community/vitpose-base-simple"),
    "vitpose-huge": _published("usyd-community/vitpose-plus-huge"),
}
SAM_MODELS = {
    "sam2.1-tiny": SAM,
    **{f"sam2.1-{size}": _published(f"facebook/sam2.1-hiera-{size}") for size in ("small", "base-plus", "large")},
    **{f"sam-vit-{size[0]}": _published(f"facebook/sam-vit-{size}") for size in ("base", "large", "huge")},
}

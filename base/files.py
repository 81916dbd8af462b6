"""Files that are either whole or absent, and never pickles."""

import os
import uuid
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from .arrays import Array


def models_folder() -> Path:
    """Where networks and the default body are kept."""
    return Path(os.environ.get("CLINCH4D_MODELS") or platformdirs.user_cache_path("clinch4d"))


@contextmanager
def atomic(path: Path) -> Generator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, Any], compress: bool = True) -> None:
    with atomic(path) as draft:
        (np.savez_compressed if compress else np.savez)(draft, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, Array]:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)

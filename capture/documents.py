"""Files that people type or other programs write, checked against a model, with one-line errors."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..base import InputError

LARGEST_BYTES = 4 << 20
Checked = TypeVar("Checked", bound=BaseModel)


class Table(BaseModel):
    """A table of a TOML file. The letter case of its keys does not matter."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _lower_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        lowered = {key.lower(): value for key, value in table.items()}
        if len(lowered) < len(table):
            raise ValueError("a key is given twice")
        return lowered


def read_text(path: Path, largest_bytes: int = LARGEST_BYTES) -> str:
    if path.stat().st_size > largest_bytes:
        raise InputError(f"{path}: is larger than the limit of {largest_bytes >> 20} MB. Is it the right file?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}.") from None


def checked(model: type[Checked], content: dict[str, Any] | str, where: object) -> Checked:
    """The model of a table or of JSON text."""
    try:
        return model.model_validate_json(content) if isinstance(content, str) else model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        cause = (
            "is not a known key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        )
        raise InputError(": ".join(filter(None, (str(where), key, cause))) + ".") from None

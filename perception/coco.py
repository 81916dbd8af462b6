"""People's keypoints and masks in COCO's format, read for training and written by exports."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, Field

from ..base import Array, InputError, atomic
from ..capture.documents import checked, read_text
from ..geometry.skeleton import COCO, KEYPOINTS, STICKS

LARGEST_BYTES = 2 << 30
"""COCO's own training labels are a ninth of this."""
HIDDEN, VISIBLE = 1, 2


class _Image(BaseModel):
    id: int
    file_name: str


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Field(ge=0)]]


class _Annotation(BaseModel):
    image_id: int
    keypoints: list[float] = []
    bbox: tuple[float, float, float, float]
    segmentation: list[list[float]] | _Runs = []
    iscrowd: bool = False


class _Labels(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]


@dataclass(frozen=True, eq=False)
class Labelled:
    """One person in one picture."""

    path: Path
    keypoints: Array
    """[17, 3]: x, y, and 0 if not labelled, or else `HIDDEN` or `VISIBLE`."""
    box: Array
    """Left, top, right and bottom."""
    segmentation: list[list[float]] | _Runs

    def read(self) -> tuple[Array, Array]:
        """The RGB picture, and the person's mask [H, W] of 0 and 1."""
        data = np.fromfile(self.path, np.uint8)
        picture = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
        if picture is None:
            raise InputError(f"{self.path}: cannot be read as a picture. Copy it again.")
        size, outline = picture.shape[:2], self.segmentation
        if isinstance(outline, list):
            mask = np.zeros(size, np.uint8)
            for polygon in outline:
                corners = np.reshape(polygon[: len(polygon) // 2 * 2], (-1, 2)) - 0.5
                cv2.fillPoly(mask, [(16 * corners).round().astype(np.int32)], (1,), shift=4)
            return picture, mask
        if outline.size != size:
            raise InputError(f"{self.path}: is not the size that its mask was drawn for. Use the original picture.")
        runs: Any = outline.model_dump()
        return picture, np.ascontiguousarray(
            rle.decode(runs if isinstance(outline.counts, str) else rle.frPyObjects(runs, *size))
        )


def read_coco(path: Path, images: Path | None = None) -> list[Labelled]:
    """The people who have keypoints and a mask. Pictures are in `images`, by default the folder of that name."""
    labels, images = checked(_Labels, read_text(path, LARGEST_BYTES), path), images or path.parent / "images"
    files, people = {image.id: images / image.file_name for image in labels.images}, []
    for each in labels.annotations:
        if each.iscrowd or not each.segmentation or not any(each.keypoints[2::3]):
            continue
        if len(each.keypoints) != 3 * COCO.stop:
            raise InputError(f"{path}: has {len(each.keypoints) / 3:g} keypoints a person. Use COCO's 17.")
        if each.image_id not in files:
            raise InputError(f"{path}: labels image {each.image_id}, which it does not list.")
        box = np.reshape(each.bbox, (2, 2)).cumsum(0).ravel()
        people.append(Labelled(files[each.image_id], np.reshape(each.keypoints, (-1, 3)), box, each.segmentation))
    if not people:
        raise InputError(
            f"{path}: has nobody with both keypoints and a mask. Give a file like COCO's person_keypoints."
        )
    if missing := next((file for file in {person.path for person in people} if not file.is_file()), None):
        raise InputError(
            f"{missing}: is listed in {path.name} and is missing. Give the pictures' folder with --images."
        )
    return people


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    """Its path within images/, without a suffix."""
    picture: Array
    people: Sequence[tuple[Array, Array]]
    """Each one's keypoints, as `Labelled` has them, and mask [H, W]."""


def write_coco(folder: Path, photos: Iterable[Photo]) -> Path:
    """Write images/ and then person_keypoints.json, which is returned."""
    images, annotations = [], []
    for number, photo in enumerate(photos, 1):
        height, width = photo.picture.shape[:2]
        images.append({"id": number, "file_name": f"{photo.name}.jpg", "width": width, "height": height})
        with atomic(folder / "images" / f"{photo.name}.jpg") as draft:
            draft.write_bytes(cv2.imencode(".jpg", photo.picture[..., ::-1])[1].tobytes())
        for keypoints, mask in photo.people:
            runs: Any = rle.encode(np.asfortranarray(mask, np.uint8))
            labelled = keypoints[:, 2:] > 0
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "iscrowd": 0,
                    "keypoints": np.where(labelled, keypoints.astype(float), 0).round(1).ravel().tolist(),
                    "num_keypoints": int(labelled.sum()),
                    "bbox": rle.toBbox(runs).tolist(),
                    "area": int(rle.area(runs)),
                    "segmentation": {"size": [height, width], "counts": runs["counts"].decode()},
                }
            )
    person = {"id": 1, "name": "person", "keypoints": KEYPOINTS[COCO], "skeleton": (STICKS + 1).tolist()}
    info = {"description": "Model-labelled by clinch4d"}
    with atomic(path := folder / "person_keypoints.json") as draft, draft.open("w", encoding="utf-8") as file:
        json.dump({"info": info, "categories": [person], "images": images, "annotations": annotations}, file)
    return path

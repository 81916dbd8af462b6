"""A fitted take in figures: how far its bodies overlap, and who touches whom, where and when."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from ..base import atomic
from ..fitting import Contacts
from ..fitting.contact import Kind


def overlap_figures(contacts: Contacts) -> dict[str, float]:
    """The paper's three, in its units."""
    return {
        "mP2S_mm": round(1000 * float(contacts.depth_m.max()), 1),
        "mIoU_percent": round(100 * float(contacts.iou), 2),
        "mIoA_m2": round(float(contacts.area_m2.max()), 3),
    }


def write_report(path: Path, subjects: tuple[str, ...], contacts: Contacts) -> None:
    names = (*subjects, "floor")
    events = {
        kind: [
            asdict(each) | {"person": names[each.person], "partner": names[each.partner]}
            for each in contacts.events(kind)
        ]
        for kind in get_args(Kind)
    }
    with atomic(path) as draft:
        draft.write_text(
            json.dumps(overlap_figures(contacts) | {"events": events}, ensure_ascii=False), encoding="utf-8"
        )

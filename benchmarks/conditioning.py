"""What a mask buys the pose network on photographs of people who overlap, labelled as in COCO."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from cyclopts import run
from torchvision.ops import box_iou

from clinch4d.base.native import workers
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import COCO
from clinch4d.perception import Choices, Mask, Networks, Target, find_poses
from clinch4d.perception.coco import VISIBLE, read_coco

OVERLAP_IOU = 0.1
FEWEST_KEYPOINTS = 5


def main(labels: Path, *, pose: str = "blazepose") -> None:
    """Print the mean error as a share of the person's box, with no mask, the labelled mask, and SAM's."""
    networks, errors = Networks.load(Choices(pose=pose)), {"no_mask": [], "labelled_mask": [], "sam_mask": []}
    everyone = sorted(read_coco(labels), key=lambda person: person.path)
    with workers() as pool:
        for _, in_photo in groupby(everyone, lambda person: person.path):
            people = [person for person in in_photo if (person.keypoints[:, 2] > 0).sum() >= FEWEST_KEYPOINTS]
            boxes = torch.tensor(np.array([person.box for person in people]).reshape(-1, 4))
            overlapping = np.flatnonzero((box_iou(boxes, boxes) > OVERLAP_IOU).sum(1) > 1)
            if not len(overlapping):
                continue
            keypoints, picture = np.array([person.keypoints for person in people]), people[0].read()[0]
            prompts = np.where(keypoints[..., 2:] == VISIBLE, keypoints[..., :2], np.nan)
            by_sam = networks.segmenter([picture], prompts[None], pool)[0]
            for n in overlapping:
                person, labelled = people[n], keypoints[n, :, 2] > 0
                for kind, chance in zip(errors, (None, person.read()[1], by_sam[n]), strict=True):
                    mask = None if chance is None else Mask(chance.astype(np.float32), (0, 0, *picture.shape[1::-1]))
                    first = find_poses(networks.pose, [Target.in_box(picture, person.box, mask=mask)], pool)[0]
                    found = find_poses(networks.pose, [Target.around(picture, first[:, :2], mask)], pool)[0]
                    gaps = length(found[COCO, :2] - keypoints[n, :, :2])[labelled]
                    errors[kind].append(gaps.mean() / (person.box[2:] - person.box[:2]).max())
    print(
        json.dumps(
            {"people": len(errors["no_mask"])} | {kind: round(float(np.mean(each)), 3) for kind, each in errors.items()}
        )
    )


if __name__ == "__main__":
    run(main)

"""People's boxes, by DETR."""

from ..base import Array
from .inference import inference, load, pixel_values, transformers
from .weights import DETR

LONGEST_SIDE_PX = 640
LEAST_SCORE = 0.5


class PersonDetector:
    def __init__(self, device: str = "cpu") -> None:
        self._model, self._device = load(transformers().DetrForObjectDetection, DETR.fetch()).to(device), device

    def __call__(self, picture: Array) -> Array:
        """[N, 4]: left, top, right and bottom in pixels of the RGB picture, the surest first."""
        height, width = picture.shape[:2]
        scale = LONGEST_SIDE_PX / max(height, width)
        with inference(self._device):
            found = self._model(
                pixel_values=pixel_values(picture, (round(width * scale), round(height * scale)), self._device)
            )
        scores = found.logits[0].float().softmax(-1)[:, self._model.config.label2id["person"]]
        order = scores.argsort(descending=True)[: int((scores > LEAST_SCORE).sum())]
        boxes = found.pred_boxes[0, order].float().cpu().numpy()
        return (boxes[:, [0, 1, 0, 1]] + boxes[:, [2, 3, 2, 3]] * [-0.5, -0.5, 0.5, 0.5]) * [
            width,
            height,
            width,
            height,
        ]

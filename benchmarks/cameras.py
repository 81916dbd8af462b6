"""Plot error against the number of cameras, from the lines that accuracy.py prints."""

import json
from pathlib import Path

from cyclopts import run
from matplotlib.figure import Figure


def main(lines: Path, picture: Path) -> None:
    runs = [json.loads(line) for line in lines.read_text().splitlines()]
    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for scene in dict.fromkeys(each["scene"] for each in runs):
        points = sorted((each["cameras"], each["joints_mm"]) for each in runs if each["scene"] == scene)
        axes.plot(*zip(*points, strict=True), "o-", label=scene)
    axes.set(xlabel="Cameras", ylabel="Mean joint error (mm)", xticks=range(4, 21, 2), ylim=0, title="Rendered scenes")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    run(main)

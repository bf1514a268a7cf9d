"""The chart of docs/performance.md."""

from pathlib import Path

import matplotlib.pyplot as plt

Panel = tuple[str, dict[str, float]]


def draw(panels: list[Panel], path: Path) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "runwire", "font.size": 9}
    figure, axes = plt.subplots(len(panels) // 2, 2, figsize=(9, 4.2), layout="constrained")
    for axis, (title, values) in zip(axes.flat, panels, strict=True):
        colors = ["#1f6feb" if name == "runwire" else "#9aa4af" for name in values]
        bars = axis.barh(list(values), list(values.values()), color=colors)
        axis.bar_label(bars, fmt=lambda value: f"{value:,.0f}", padding=3)
        axis.set_title(title, loc="left", fontsize=9)
        axis.set_xticks([])
        axis.margins(x=0.18)
        axis.invert_yaxis()
        axis.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})

"""Figures as the tables of docs/performance.md show them."""

from statistics import quantiles

Rows = list[list[str]]


def p99(samples: list[float]) -> float:
    return quantiles(samples, n=100, method="inclusive")[-1]


def number(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:.2f}"


def markdown(rows: Rows) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])

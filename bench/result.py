"""What a measure found, whether that meets its target, and how it is printed."""

import math
from dataclasses import dataclass

PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Target:
    """The median of `contender` is at most `bound` times the baseline's, or at least that if
    `is_floor`. If `is_margin`, the bound is on their difference instead."""

    contender: str
    bound: float
    is_floor: bool = False
    is_margin: bool = False
    baseline: str | None = None  # if it is not the result's
    percentile: int = 50


class Result:
    def __init__(
        self,
        title: str,
        unit: str,
        samples: dict[str, list[float]],
        baseline: str,
        *targets: Target,
    ) -> None:
        self.title = title
        self.unit = unit
        self.samples = samples
        self.baseline = baseline
        self.targets = targets

    def percentile(self, contender: str, percent: int) -> float:
        """By nearest rank, so every figure is one that was seen."""
        ordered = sorted(self.samples[contender])
        return ordered[math.ceil(len(ordered) * percent / 100) - 1]

    def figure(self, target: Target) -> float:
        ours = self.percentile(target.contender, target.percentile)
        theirs = self.percentile(target.baseline or self.baseline, target.percentile)
        return ours - theirs if target.is_margin else ours / theirs

    def meets(self, target: Target) -> bool:
        figure = self.figure(target)
        return figure >= target.bound if target.is_floor else figure <= target.bound

    def verdict(self, target: Target) -> str:
        relation = f"{self.unit} more than" if target.is_margin else "of"
        return (
            f"Target {'met' if self.meets(target) else 'MISSED'}: the p{target.percentile} of "
            f"`{target.contender}` is {self.figure(target):.3f} {relation} that of "
            f"`{target.baseline or self.baseline}`, "
            f"against at {'least' if target.is_floor else 'most'} {target.bound}."
        )

    def __str__(self) -> str:
        by_margin = any(target.is_margin for target in self.targets)  # its baseline may be near 0
        comparison = "p50 margin" if by_margin else "p50 ratio"
        rows = [[self.unit, *(f"p{percent}" for percent in PERCENTILES), comparison]]
        for name in self.samples:
            figures = [self.percentile(name, each) for each in PERCENTILES]
            figures.append(self.figure(Target(name, 0, is_margin=by_margin)))
            rows.append([name, *(f"{figure:.2f}" for figure in figures)])
        parts = [f"### {self.title}", markdown_table(rows), *map(self.verdict, self.targets)]
        return "\n\n".join(parts)


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading. The first column is aligned left and the rest right."""
    left, *right = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[name.ljust(left), *map(str.rjust, figures, right)] for name, *figures in rows]
    lines.insert(1, ["-" * left, *(":".rjust(width, "-") for width in right)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

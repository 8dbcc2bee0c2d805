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


@dataclass(frozen=True)
class Result:
    title: str
    unit: str
    samples: dict[str, list[float]]
    baseline: str
    target: Target | None = None

    def percentile(self, contender: str, percent: int) -> float:
        """By nearest rank, so every figure is one that was seen."""
        ordered = sorted(self.samples[contender])
        return ordered[math.ceil(len(ordered) * percent / 100) - 1]

    def ratio(self, contender: str) -> float:
        return self.percentile(contender, 50) / self.percentile(self.baseline, 50)

    def figure(self, target: Target) -> float:
        if target.is_margin:
            return self.percentile(target.contender, 50) - self.percentile(self.baseline, 50)
        return self.ratio(target.contender)

    def meets(self, target: Target) -> bool:
        figure = self.figure(target)
        return figure >= target.bound if target.is_floor else figure <= target.bound

    def __str__(self) -> str:
        rows = [[self.unit, *(f"p{percent}" for percent in PERCENTILES), "p50 ratio"]]
        for name in self.samples:
            figures = [*(self.percentile(name, each) for each in PERCENTILES), self.ratio(name)]
            rows.append([name, *(f"{figure:.2f}" for figure in figures)])
        parts = [f"### {self.title}", markdown_table(rows)]
        if target := self.target:
            relation = f"{self.unit} more than" if target.is_margin else "of"
            parts.append(
                f"Target {'met' if self.meets(target) else 'MISSED'}: "
                f"{self.figure(target):.3f} {relation} `{self.baseline}`, "
                f"against at {'least' if target.is_floor else 'most'} {target.bound}."
            )
        return "\n\n".join(parts)


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading. The first column is aligned left and the rest right."""
    left, *right = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[name.ljust(left), *map(str.rjust, figures, right)] for name, *figures in rows]
    lines.insert(1, ["-" * left, *(":".rjust(width, "-") for width in right)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

"""What a measure found, whether that meets its target, and how it is printed."""

import math
from dataclasses import dataclass

PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Target:
    """The median of `contender` is at most `ratio` times the baseline's."""

    contender: str
    ratio: float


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

    def meets(self, target: Target) -> bool:
        return self.ratio(target.contender) <= target.ratio

    def __str__(self) -> str:
        rows = [[self.unit, *(f"p{percent}" for percent in PERCENTILES), "p50 ratio"]]
        for name in self.samples:
            figures = [*(self.percentile(name, each) for each in PERCENTILES), self.ratio(name)]
            rows.append([name, *(f"{figure:.2f}" for figure in figures)])
        parts = [f"### {self.title}", markdown_table(rows)]
        if target := self.target:
            parts.append(
                f"Target {'met' if self.meets(target) else 'MISSED'}: "
                f"{self.ratio(target.contender):.3f} of `{self.baseline}`, "
                f"against at most {target.ratio}."
            )
        return "\n\n".join(parts)


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading. The first column is aligned left and the rest right."""
    left, *right = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[name.ljust(left), *map(str.rjust, figures, right)] for name, *figures in rows]
    lines.insert(1, ["-" * left, *(":".rjust(width, "-") for width in right)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

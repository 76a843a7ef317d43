"""What a study finds."""

from dataclasses import dataclass, field

_WHOLE_FROM = 100  # a figure this large is printed without decimals


@dataclass(frozen=True)
class Table:
    title: str
    subject: str
    """What each row is about."""
    rows: dict[str, dict[str, float]]
    x_label: str = ""
    """If given, the columns are numbers along this axis, and each row is a curve."""

    def lines(self) -> list[list[str]]:
        """The header and the rows, as text."""
        columns = list(dict.fromkeys(name for row in self.rows.values() for name in row))
        columns = sorted(columns, key=float) if self.x_label else columns
        cells = (
            [name, *(_figure(row[column]) if column in row else "" for column in columns)]
            for name, row in self.rows.items()
        )
        return [[self.subject, *columns], *cells]


@dataclass(frozen=True)
class Findings:
    title: str
    method: str
    """How the study was done, in a sentence or two."""
    tables: list[Table] = field(default_factory=list)


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= _WHOLE_FROM else f"{value:.3f}"

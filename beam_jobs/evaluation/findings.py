"""What a study finds."""

from dataclasses import dataclass, field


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
            [
                name,
                *(
                    f"{row[c]:.{0 if abs(row[c]) >= 100 else 3}f}" if c in row else ""
                    for c in columns
                ),
            ]
            for name, row in self.rows.items()
        )
        return [[self.subject, *columns], *cells]


@dataclass(frozen=True)
class Findings:
    title: str
    method: str
    tables: list[Table] = field(default_factory=list)

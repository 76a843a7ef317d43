"""The review page: counts and a contact sheet of many inputs, and a viewer for one at a time.

The classes here are the data that `templates/sheet.js` and `templates/viewer.js` read.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from beam_jobs.pictures.pages import Page
from beam_jobs.pictures.regions import Box
from beam_jobs.query.wording import without_folders
from schemas.index_pb2 import Credit
from sr_engine.compute import in_parallel

FOUND = {"original": "Original found", "view": "Other views", "none": "No match"}
"""The kinds of `Match`, as a page names them."""
_THUMBNAILS_A_PART = 40
_DRAWN_AT_ONCE = 8  # bounds the memory that finished entries take before they are written


@dataclass
class Layer:
    """A picture for either side of the divider. It is stretched to the viewer's frame."""

    label: str
    url: str
    file: str = ""
    """If `url` is a compressed copy, the relative URL of the file to show while that is in reach."""


@dataclass
class Choice:
    """Something in the viewer's list, such as a source, and what choosing it shows."""

    title: str
    figure: str = ""
    tag: str = ""
    """A few words on what it is."""
    tone: str = ""
    """The kind whose colour it has, or plausible."""
    notes: list[str] = field(default_factory=list)
    credit: dict[str, str] | None = None
    shade: str = ""
    """Laid over the frame, to light one region."""
    layer: int | None = None
    """The layer that it puts on the right."""
    picture: str = ""
    box: Box | None = None
    """Where `picture` lies in its whole photo."""


@dataclass
class Detail:
    """What the viewer shows of one input."""

    width: int
    height: int
    layers: list[Layer]
    """The first starts on the left of the divider, and the second, if there is one, on the right."""
    heading: str = ""
    """Over the choices."""
    choices: list[Choice] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class Entry:
    """One input on the contact sheet."""

    name: str
    kind: str
    note: str = ""
    """One line under its name."""
    warnings: list[str] = field(default_factory=list)
    summary: str = ""
    """One line under its kind, in the viewer."""
    words: str = ""
    """Further text by which a search finds it."""
    figures: dict[str, float] = field(default_factory=dict)
    """Numbers to sort by. Those named true and plausible are shares, and are drawn as a bar."""
    thumbnails: list[str] = field(default_factory=list)
    detail: Detail | None = None


@dataclass(frozen=True)
class Order:
    """A way to sort the sheet by one of the entries' figures."""

    label: str
    figure: str
    descending: bool = True


class Review:
    def __init__(self, uri: str) -> None:
        self.page = Page(uri)
        self._entries, self._thumbnails = list[dict[str, object]](), list[list[str]]()

    def add(self, entry: Entry) -> None:
        """Its pictures go to the page's parts, so the page opens without reading any."""
        listed = asdict(entry)
        if entry.detail:
            self.page.add_part("detail", len(self._entries), listed["detail"])
        self._entries.append(
            listed | {"detail": bool(entry.detail), "thumbnails": len(entry.thumbnails)}
        )
        self._thumbnails.append(entry.thumbnails)
        if len(self._thumbnails) == _THUMBNAILS_A_PART:
            self._flush_thumbnails()

    def add_each[Item](self, draw: Callable[[Item], Entry], items: Sequence[Item]) -> None:
        """Draw entries on all cores, and add them in order."""
        for start in range(0, len(items), _DRAWN_AT_ONCE):
            for entry in in_parallel(draw, items[start : start + _DRAWN_AT_ONCE]):
                self.add(entry)

    def write(
        self,
        title: str,
        kinds: dict[str, str],
        orders: Sequence[Order],
        template: str = "review.html",
        **values: object,
    ) -> None:
        """`kinds` gives the label of each kind of entry but failed, in the order of their counts."""
        if self._thumbnails:
            self._flush_thumbnails()
        review = {
            "kinds": kinds | {"failed": "Failed"},
            "orders": [asdict(order) for order in orders],
            "entries": self._entries,
            "thumbnailsAPart": _THUMBNAILS_A_PART,
        }
        self.page.write(template, title=title, review=review, **values)

    def _flush_thumbnails(self) -> None:
        number = (len(self._entries) - 1) // _THUMBNAILS_A_PART
        self.page.add_part("thumbnails", number, self._thumbnails)
        self._thumbnails = []


def failed_entry(name: str, error: str) -> Entry:
    return Entry(name, "failed", without_folders(error))


def credit_of(credit: Credit) -> dict[str, str]:
    return {"author": credit.author, "license": credit.license, "source": credit.source}


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"

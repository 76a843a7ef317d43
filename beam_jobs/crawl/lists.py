"""Reading lists of URLs: txt, csv, tsv, jsonl and parquet, with YFCC100M and Open Images as they come."""

import csv
import itertools
import json
import lzma
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import IO
from urllib.parse import unquote_plus

import pyarrow
import webencodings

from beam_jobs.storage import files
from schemas.crawl_pb2 import Download
from schemas.index_pb2 import Credit
from sr_engine.errors import UsageError

# Column names without case, spaces or punctuation, best first.
_URL = ("url", "originalurl", "imageurl", "photourl", "downloadurl", "imgurl", "urls", "link")
_LICENCE = ("licen[cs]eurl", "^licen[cs]e$", "licen[cs]e", "rights|copyright")  # patterns
_AUTHOR = ("author", "creator", "photographer", "ownername", "owner", "artist")
_PAGE = ("originallandingurl", "landingurl", "pageurl", "sourceurl", "source")
_DELIMITERS = ",\t;|"
_REMARKS = ("#", "//", "```")
_LINES_BEFORE_HEADER = 20
_CHUNK_BYTES = 1 << 20
_LONGEST_CELL = 10_000_000  # a data: URL is far longer than the csv module's own limit
_QUOTED_CHARACTERS = 80  # of a line, in a message
_QUOTED_CELL = re.compile(rf'"((?:[^"]|"")*+)"[{_DELIMITERS}\s]*')
_UNFINISHED_URL = re.compile(r'\s*"https?://([^"]|"")*+', re.IGNORECASE)
# Under a header of one column, a spreadsheet that separates by semicolons leaves commas unquoted.
_SURELY_SEVERAL_CELLS = re.compile(r'[\t"]|[,;|]\s*https?://')
_MAYBE_SEVERAL_CELLS = re.compile(r'[\t"]|[,;|](\s|https?://|[^/]*\s)')
# The wider form of YFCC100M has two more columns in front, so they are counted from the end.
_YFCC_WIDTHS = (23, 25)
_YFCC_AUTHOR, _YFCC_PAGE, _YFCC_URL, _YFCC_LICENCE, _YFCC_IS_VIDEO = -21, -10, -9, -7, -1
# These report a file that was cut short. Beam's own reader would give a last row without its licence.
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], IO[bytes]]] = {
    ".gz": partial(pyarrow.CompressedInputStream, compression="gzip"),
    ".bz2": partial(pyarrow.CompressedInputStream, compression="bz2"),
    ".zst": partial(pyarrow.CompressedInputStream, compression="zstd"),
    ".zstd": partial(pyarrow.CompressedInputStream, compression="zstd"),
    ".xz": lzma.LZMAFile,
}

Row = Mapping[str, object]


def read_list(uri: str, url_column: str = "") -> Iterator[Download]:
    """Each entry, with no status yet. A list may be compressed with gzip, bzip2, zstd or xz."""
    url_names = (_plain(url_column),) if url_column else _URL
    extension = posixpath.splitext(uri)[1].lower()
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with files.open_file(uri) as stored:
        file = _DECOMPRESSORS[extension](stored) if extension in _DECOMPRESSORS else stored
        try:
            is_parquet = extension == ".parquet"
            for row in _parquet_rows(file) if is_parquet else _text_rows(_lines(file), url_names):
                entry = _entry_of(row, url_names)
                # Lists that were joined repeat their header.
                if entry.url and _plain(entry.url) not in url_names:
                    yield entry
        except UnicodeError:
            raise UsageError(f"{uri} is not UTF-8 text; save it as UTF-8") from None
        except ValueError as error:
            raise UsageError(f"{uri}: {error}") from None
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise UsageError(f"{uri} cannot be read to its end: {error}") from None


def _entry_of(row: Row, url_names: tuple[str, ...]) -> Download:
    cells = {
        _plain(name): "" if value is None else str(value).replace("\0", "").strip()
        for name, value in row.items()
    }
    if not cells.keys() & url_names:
        raise ValueError(f"no column of URLs among {', '.join(row)}; name it with --url-column")
    licence_names = [name for form in _LICENCE for name in cells if re.search(form, name)]

    def first_of(names: Iterable[str]) -> str:
        return next(filter(None, map(cells.get, names)), "")

    author = " ".join(first_of(_AUTHOR).split())
    credit = Credit(author=author, license=first_of(licence_names), source=first_of(_PAGE))
    return Download(url=first_of(url_names), credit=credit)


def _lines(file: IO[bytes]) -> Iterator[str]:
    chunks, _ = webencodings.iter_decode(
        iter(lambda: file.read(_CHUNK_BYTES), b""), "utf-8", "strict"
    )
    rest = ""
    for chunk in chunks:
        *whole, rest = re.split(r"\r\n?|\n", rest + chunk)
        yield from (f"{line}\n" for line in whole)
    yield rest


def _text_rows(lines: Iterator[str], url_names: tuple[str, ...]) -> Iterator[Row]:
    """Tell the list's form from its first lines, and read its rows."""
    lines, ahead = itertools.tee(lines)
    numbered = ((number, line) for number, line in enumerate(ahead) if _has_content(line))
    head = dict(itertools.islice(numbered, _LINES_BEFORE_HEADER))
    if not head:
        raise ValueError("the list is empty")
    first = head[min(head)]
    if first.lstrip().startswith(("{", "[")):
        return _json_rows(filter(_has_content, lines))
    if len(cells := first.split("\t")) in _YFCC_WIDTHS and cells[_YFCC_URL].startswith("http"):
        return _yfcc_rows(filter(_has_content, lines), url_names[0])
    for number, line in head.items():
        if _UNFINISHED_URL.fullmatch(line):
            break  # the next lines are inside its cell
        if found := _as_header(line, url_names):
            (header, delimiter), body = found, itertools.islice(lines, number + 1, None)
            if len(header) == 1:
                return _bare_rows(body, url_names[0], _SURELY_SEVERAL_CELLS)
            return _table_rows(body, header, delimiter)
    if not any(re.match(r"\s*\"?https?://", line, re.IGNORECASE) for line in head.values()):
        raise ValueError("no column of URLs was found; name it with --url-column")
    return _bare_rows(lines, url_names[0], _MAYBE_SEVERAL_CELLS)


def _as_header(line: str, url_names: tuple[str, ...]) -> tuple[list[str], str] | None:
    """The names and the delimiter, if the line names a column of URLs.

    Of several delimiters that would do, the one that makes the most columns is taken.
    """
    readings = [
        (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), delimiter)
        for delimiter in _DELIMITERS
    ]
    headers = (
        (names, delimiter)
        for names, delimiter in readings
        if any(_plain(name) in url_names for name in names)
    )
    return max(headers, key=lambda header: len(header[0]), default=None)


def _bare_rows(lines: Iterator[str], name: str, several_cells: re.Pattern[str]) -> Iterator[Row]:
    """One URL a line. It needs no quotes for a comma, but with them it may hold anything."""
    for line in filter(_has_content, lines):
        if line.lstrip().startswith('"'):
            cell = _QUOTED_CELL.fullmatch(_to_closing_quote(line.lstrip(), lines))
            url = cell[1].replace('""', '"') if cell else None
        else:
            text = line.strip().rstrip(_DELIMITERS)
            url = None if several_cells.search(text) else text
        if url is None:  # one of the other cells might be a licence that forbids use
            raise ValueError(
                "give the list a header, or quote the URL, since this line seems to have several "
                f"columns: {_excerpt(line)}"
            )
        yield {name: url}


def _to_closing_quote(line: str, rest: Iterator[str]) -> str:
    """A line, and the lines that a quoted cell in it runs on to."""
    parts, quotes = [line], line.count('"')
    while quotes % 2:
        if (following := next(rest, None)) is None:
            raise ValueError(f"a quote is never closed: {_excerpt(line)}")
        parts.append(following)
        quotes += following.count('"')
    return "".join(parts)


def _table_rows(lines: Iterator[str], header: list[str], delimiter: str) -> Iterator[Row]:
    # Only a line that starts a row can be blank or a remark. The others are inside a quoted cell.
    for line in filter(_has_content, lines):
        cells = _cells(line, lines, delimiter)
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(f"this row has more cells than the header: {_excerpt(line)}")
        yield dict(itertools.zip_longest(header, cells[: len(header)]))


def _cells(line: str, rest: Iterator[str], delimiter: str) -> list[str]:
    """The row that starts with `line`."""
    # Files with tabs often leave the quotes in a caption unescaped, so they are read leniently.
    is_tabbed = delimiter == "\t"
    row = itertools.chain([line], rest)
    with suppress(csv.Error):
        reader = csv.reader(row, delimiter=delimiter, skipinitialspace=True, strict=not is_tabbed)
        cells = next(reader)
        has_swallowed_rows = is_tabbed and any("\t" in cell and "\n" in cell for cell in cells)
        if not has_swallowed_rows:
            return cells
    raise ValueError(f"a quote is out of place or never closed in this row: {_excerpt(line)}")


def _json_rows(lines: Iterable[str]) -> Iterator[Row]:
    for line in lines:
        try:
            yield dict(json.loads(line).items())
        except json.JSONDecodeError, AttributeError:
            raise ValueError(
                f"each line should be one JSON object, unlike {_excerpt(line)}"
            ) from None


def _yfcc_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    for cells in (line.rstrip("\n").split("\t") for line in lines):
        if len(cells) not in _YFCC_WIDTHS:
            raise ValueError(f"a YFCC100M row has {len(cells)} columns: {_excerpt(cells[0])}")
        if cells[_YFCC_IS_VIDEO] == "0":
            yield {
                name: cells[_YFCC_URL],
                "author": unquote_plus(cells[_YFCC_AUTHOR]),
                "source": cells[_YFCC_PAGE],
                "license": cells[_YFCC_LICENCE],
            }


def _parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    from pyarrow import parquet

    for batch in parquet.ParquetFile(file).iter_batches():
        yield from batch.to_pylist()


def _has_content(line: str) -> bool:
    return bool(line.strip(f"{_DELIMITERS} \n\x1a")) and not line.lstrip(" ").startswith(_REMARKS)


def _excerpt(line: str) -> str:
    return line.strip()[:_QUOTED_CHARACTERS]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

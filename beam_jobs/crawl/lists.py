"""Reading lists of URLs: txt, csv, tsv, jsonl and parquet, with YFCC100M and Open Images as they come."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO
from urllib.parse import unquote_plus

import webencodings
from apache_beam.io.filesystem import CompressedFile, CompressionTypes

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
_YFCC_WIDTHS = (23, 25)

Row = Mapping[str, object]


def read_list(uri: str, url_column: str = "") -> Iterator[Download]:
    """Each entry, with no status yet. A list may be compressed with gzip, bzip2 or zstd."""
    url_names = (_plain(url_column),) if url_column else _URL
    compression = CompressionTypes.detect_compression_type(uri)
    with files.open_file(uri) as stored:
        is_plain = compression == CompressionTypes.UNCOMPRESSED
        file = stored if is_plain else CompressedFile(stored, compression)
        try:
            rows = (
                _parquet_rows(file)
                if uri.lower().endswith(".parquet")
                else _text_rows(_lines(file), url_names)
            )
            for named in rows:
                row = {
                    _plain(name): "" if v is None else str(v).replace("\0", "").strip()
                    for name, v in named.items()
                }
                if not row.keys() & url_names:
                    raise ValueError(
                        f"no column of URLs among {', '.join(named)}; name it with --url-column"
                    )
                licences = [name for form in _LICENCE for name in row if re.search(form, name)]
                url, licence, author, page = (
                    next(filter(None, map(row.get, names)), "")
                    for names in (url_names, licences, _AUTHOR, _PAGE)
                )
                if url and _plain(url) not in url_names:  # joined lists repeat their header
                    credit = Credit(author=" ".join(author.split()), license=licence, source=page)
                    yield Download(url=url, credit=credit)
        except UnicodeError:
            raise UsageError(f"{uri} is not UTF-8 text; save it as UTF-8") from None
        except (ValueError, csv.Error) as error:
            raise UsageError(f"{uri}: {error}") from None


def _lines(file: IO[bytes]) -> Iterator[str]:
    chunks, _ = webencodings.iter_decode(iter(lambda: file.read(1 << 20), b""), "utf-8", "strict")
    rest = ""
    for chunk in chunks:
        *whole, rest = re.split(r"\r\n?|\n", rest + chunk)
        yield from (f"{line}\n" for line in whole)
    yield rest


def _text_rows(lines: Iterator[str], url_names: tuple[str, ...]) -> Iterator[Row]:
    head = list(itertools.islice(filter(_has_content, lines), _LINES_BEFORE_HEADER))
    lines = itertools.chain(head, lines)
    if not head:
        raise ValueError("the list is empty")
    if head[0].lstrip().startswith(("{", "[")):
        return _json_rows(filter(_has_content, lines))
    if head[0].count("\t") + 1 in _YFCC_WIDTHS and head[0].split("\t")[-9].startswith("http"):
        return _yfcc_rows(filter(_has_content, lines), url_names[0])
    for number, line in enumerate(head):
        # The delimiter is the one that makes the most columns of a header.
        headers = {
            d: next(csv.reader([line], delimiter=d, skipinitialspace=True)) for d in _DELIMITERS
        }
        for delimiter in sorted(headers, key=lambda d: -len(headers[d])):
            if any(_plain(name) in url_names for name in headers[delimiter]):
                if len(headers[delimiter]) == 1:
                    return _bare_rows(itertools.islice(lines, number + 1, None), url_names[0])
                return _table_rows(
                    itertools.islice(lines, number + 1, None), headers[delimiter], delimiter
                )
    if not any(re.match(r"\s*\"?https?://", line, re.IGNORECASE) for line in head):
        raise ValueError("no column of URLs was found; name it with --url-column")
    return _bare_rows(lines, url_names[0])


def _bare_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    for line in filter(_has_content, lines):
        url = line.strip().rstrip(_DELIMITERS).strip('"')
        if re.search(r'[\t"]|[,;|](\s|https?://|[^/]*\s)', url):
            # One of the others might be a licence that forbids use.
            raise ValueError(
                f"give the list a header, since this line has several columns: {url[:80]}"
            )
        yield {name: url}


def _table_rows(lines: Iterable[str], header: list[str], delimiter: str) -> Iterator[Row]:
    for cells in csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=delimiter != "\t"
    ):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(
                f"this row has more cells than the header: {delimiter.join(cells)[:80]}"
            )
        if cells and not cells[0].startswith(_REMARKS):
            yield dict(itertools.zip_longest(header, cells[: len(header)]))


def _json_rows(lines: Iterable[str]) -> Iterator[Row]:
    for line in lines:
        try:
            yield dict(json.loads(line).items())
        except (json.JSONDecodeError, AttributeError):
            raise ValueError(
                f"each line should be one JSON object, unlike {line.strip()[:80]}"
            ) from None


def _yfcc_rows(lines: Iterable[str], name: str) -> Iterator[Row]:
    """The wider form has two more columns in front. The last one marks videos."""
    for cells in (line.rstrip("\n").split("\t") for line in lines):
        if len(cells) not in _YFCC_WIDTHS:
            raise ValueError(f"a YFCC100M row has {len(cells)} columns: {cells[0][:80]}")
        if cells[-1] == "0":
            yield {
                name: cells[-9],
                "author": unquote_plus(cells[-21]),
                "source": cells[-10],
                "license": cells[-7],
            }


def _parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    from pyarrow import parquet

    for batch in parquet.ParquetFile(file).iter_batches():
        yield from batch.to_pylist()


def _has_content(line: str) -> bool:
    return bool(line.strip(f"{_DELIMITERS} \n\x1a")) and not line.lstrip().startswith(_REMARKS)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

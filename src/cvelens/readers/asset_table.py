"""The table of `--assets`: which assets face the internet, how much each matters, and who owns it."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from cvelens.domain.asset import Asset, Criticality
from cvelens.domain.errors import InputError
from cvelens.domain.files import NamedFile
from cvelens.readers import archives, workbook
from cvelens.readers.columns import bare_name
from cvelens.readers.grid import TITLE_ROWS
from cvelens.readers.source import ReadOptions, Source, open_source
from cvelens.readers.words import is_placeholder, is_yes

type Records = Iterable[tuple[int, Sequence[str]]]
"""The cells of each row, after its number."""

MAX_BYTES = 100 << 20
# Where a table has several headers for one field, the first of these wins.
_HEADERS = {
    "asset": ("asset", "assetname", "pattern", "hostname", "host", "image", "name"),
    "internet_facing": (
        "internetfacing",
        "internetexposed",
        "publicfacing",
        "externalfacing",
        "public",
        "internet",
    ),
    "criticality": ("criticality", "businesscriticality", "assetcriticality"),
    "owner": ("owner", "owners", "assetowner", "team", "supportgroup"),
}
_NO = frozenset({"no", "n", "false", "f", "0", "falsch", "nein", "faux", "non", "falso", "nee", "onwaar"})
_CRITICALITIES = {level.value: level for level in Criticality} | {"moderate": Criticality.MEDIUM}
_NO_HEADER = "expected a column named asset, and any of internet_facing, criticality and owner"


def read_assets(files: Iterable[Path | NamedFile]) -> list[Asset]:
    """One row for each name in these CSV or Excel files. Rows that contradict each other are an error."""
    facts_by_name: dict[str, dict[str, object]] = {}
    for file in files:
        origin = file.file if isinstance(file, NamedFile) else file
        with open_source(origin, ReadOptions(), file.name) as source:
            for number, name, facts in _rows(source):
                known = facts_by_name.setdefault(name.casefold(), {})
                for fact, value in facts.items():
                    if known.setdefault(fact, value) != value:
                        raise InputError(source.name, f"{name[:80]!r} already has another {fact}", number)
    return [Asset(name, **facts) for name, facts in facts_by_name.items()]  # type: ignore[arg-type]


def _rows(source: Source) -> Iterator[tuple[int, str, dict[str, object]]]:
    records, columns = _table(source)
    for number, cells in records:
        stated = {
            field: cells[place].strip()
            for field, place in columns.items()
            if place < len(cells) and cells[place].strip()
        }
        name = stated.pop("asset", None)
        try:
            facts = {field: _value(field, cell) for field, cell in stated.items() if not is_placeholder(cell)}
        except ValueError as error:
            raise InputError(source.name, str(error), number) from error
        if name:
            yield number, name, facts
        elif facts:
            raise InputError(source.name, "the row names no asset; write * for every asset", number)


def _value(field: str, cell: str) -> object:
    if field == "owner":
        return cell
    if field == "criticality":
        if level := _CRITICALITIES.get(cell.casefold()):
            return level
        # Some inventories count 1 as the highest, and others as the lowest.
        raise ValueError(f"criticality must be one of {', '.join(Criticality)}, not {cell[:80]!r}")
    if is_yes(cell) or cell.casefold() in _NO:
        return is_yes(cell)
    raise ValueError(f"internet_facing must be yes or no, not {cell[:80]!r}")


def _table(source: Source) -> tuple[Records, Mapping[str, int]]:
    """The rows below the header, and each field's column, of the first sheet or separator that has one."""
    if source.size > MAX_BYTES:
        raise InputError(source.name, f"a table of assets is over the limit of {MAX_BYTES >> 20} MB")
    is_workbook = archives.is_workbook(source)
    for records in map(iter, workbook.visible_rows(source) if is_workbook else _by_each_separator(source)):
        for _, cells in islice(records, TITLE_ROWS):
            columns = _columns(cells)
            if "asset" in columns and len(columns) > 1:
                return records, columns
    raise InputError(source.name, _NO_HEADER)


def _columns(headers: Sequence[str]) -> dict[str, int]:
    names = [bare_name(header) for header in headers]
    places = {field: [names.index(n) for n in known if n in names] for field, known in _HEADERS.items()}
    return {field: found[0] for field, found in places.items() if found}


def _by_each_separator(source: Source) -> Iterator[Records]:
    text = source.whole_text()
    return (_records(text, separator, source.name) for separator in ",;\t|")


def _records(text: str, separator: str, origin: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            # After a stray quote, the rest of the file would pass for one cell.
            if cells and cells[-1].count("\n") and text.count('"') % 2:
                raise InputError(origin, "a quote is unbalanced", reader.line_num)
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(origin, f"not a table ({error})", reader.line_num) from error

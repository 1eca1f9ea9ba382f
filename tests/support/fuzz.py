"""Damage files at random, and see that a reader neither crashes, hangs nor loses rows in silence.

python tests/support/fuzz.py SECONDS map|update|convert|coverage|decisions FILE...
"""

import io
import json
import random
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from cvelens import CvelensError
from cvelens.readers import Inventory, read

ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    2**70,
    "",
    " ",
    "x",
    "NaN",
    "\0",
    "CVE-1",
    [],
    {},
    [[]],
    [None],
    [{}],
    {"": 1},
]
ODD_BYTES = [b"", b"\0", b'"', b",", b";", b"\n", b"\r", b"<", b"&", b"\xff", b"[", b"{", b"\\", b"9" * 30]
PATIENCE_SECONDS = 10


def damaged(content, chance):
    """The damaged bytes and, where one part of a JSON document was changed, the text around that part."""
    if content.lstrip()[:1] in b"{[" and chance.random() < 0.8:
        try:
            document = json.loads(content)
        except ValueError:
            document = None
        if document:
            around = _change_a_value(document, chance)
            return json.dumps(document).encode(), around
    if content.lstrip().startswith(b"<") and chance.random() < 0.7:
        return _with_an_element_changed(content, chance), None
    for _ in range(chance.choice([1, 1, 2, 6])):
        start = chance.randrange(len(content) + 1)
        end, borrowed = (
            start + chance.choice([0, 1, 1, 8, 200, len(content)]),
            chance.randrange(len(content) + 1),
        )
        insert = chance.choice([*ODD_BYTES, chance.randbytes(1), content[borrowed : borrowed + 80] * 3])
        content = content[:start] + insert + content[end:]
    return content, None


def _change_a_value(document, chance):
    trail = [document]
    while True:
        parent = trail[-1]
        key = chance.choice(list(parent)) if isinstance(parent, dict) else chance.randrange(len(parent))
        if not (isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.85):
            break
        trail.append(parent[key])
    # A list of objects holds what it holds. Anything else may qualify the object that it is in.
    holds_objects = isinstance(parent[key], list) and any(isinstance(item, dict) for item in parent[key])
    around = json.dumps(parent[key] if holds_objects else parent)
    if chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
    return around


def _with_an_element_changed(content, chance):
    """XML that is still well formed, since other damage seldom gets past the parser."""
    root = ElementTree.fromstring(content)
    element, odd = chance.choice(list(root.iter())), str(chance.choice(ODD_VALUES)).strip("\0")
    match chance.randrange(4):
        case 0:
            element.clear()
        case 1:
            element.tag = chance.choice(list(root.iter())).tag
        case 2 if element.attrib:
            element.set(chance.choice(element.keys()), odd)
        case _:
            element.text = odd
    return ElementTree.tostring(root)


def names_in(content, name):
    """The names of each vulnerability that is read, or None if a row was reported as invalid."""
    with Inventory(read(io.BytesIO(content), name=name)) as rows:
        rows = list(rows)
    return None if any(row.error for row in rows) else [(row.id, *row.aliases) for row in rows]


def try_map(content, name, chance, before):
    changed, around = damaged(content, chance)
    after = names_in(changed, name)
    if before and around and after is not None:
        accounted = f"{around} {after}".upper()
        lost = [names for names in before if not any(name.upper() in accounted for name in names)]
        assert not [id for id, *_ in lost if id.startswith("CVE-")], f"lost {lost} after changing {around}"


def try_other(kind, content, name, chance, folder):
    path = folder / name
    path.write_bytes(damaged(content, chance)[0])
    if kind == "update":
        from cvelens.store import Store
        from cvelens.store.local import update_from
        from cvelens.store.updating import UpdateLog

        update_from(Store(folder / "store"), path, UpdateLog())
    elif kind == "convert":
        from cvelens.writers import FORMATS, Layout
        from cvelens.writers.json_report import read_report

        report = read_report(path)
        layout = Layout(len(report), summary=chance.random() < 0.5, paths=True)
        FORMATS[chance.choice(list(FORMATS))].write([report], io.BytesIO(), layout)
    elif kind == "coverage":
        from cvelens.defences.coverage import Coverage

        Coverage.read([path])
    else:
        from cvelens.analyzer.decisions import read_decisions
        from cvelens.store import Store
        from cvelens.store.decisions import Decisions

        Decisions(Store(folder / "store")).merge(list(read_decisions(path.read_bytes(), name)))


def main(seconds, kind, *files):
    def give_up(*_):
        raise RuntimeError("it hangs")

    signal.signal(signal.SIGALRM, give_up)
    samples, outcomes, end = {}, Counter(), time.process_time() + float(seconds)
    for file in map(Path, files):
        try:
            samples[file] = (
                file.read_bytes(),
                names_in(file.read_bytes(), file.name) if kind == "map" else None,
            )
        except CvelensError:
            continue
    with TemporaryDirectory() as folder:
        while time.process_time() < end:
            chance = random.Random(seed := outcomes.total())
            file = chance.choice(list(samples))
            content, before = samples[file]
            signal.alarm(PATIENCE_SECONDS)
            try:
                if kind == "map":
                    try_map(content, file.name, chance, before)
                else:
                    try_other(kind, content, file.name, chance, Path(folder))
                outcome = "read"
            except CvelensError:
                outcome = "refused"
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    raise
                place = [f for f in traceback.extract_tb(error.__traceback__) if "cvelens" in f.filename][-1:]
                outcome = f"{type(error).__name__} in {place[0].name if place else file.name}"
                if outcome not in outcomes:
                    print(f"{outcome}, seed {seed}, {file.name}: {str(error)[:300]}")
            outcomes[outcome] += 1
    signal.alarm(0)
    print(dict(outcomes))
    return bool(outcomes.keys() - {"read", "refused"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

import random
from contextlib import suppress

import fuzz
import inputs
import pytest

from cvelens import CvelensError

ITEMS = [inputs.Item(f"CVE-2030-000{n}", f'A flaw in "<part> {n}" lets anyone in.', n) for n in range(4)]


@pytest.mark.parametrize("format", inputs.FORMATS)
def test_a_damaged_file_is_read_or_refused_and_nothing_is_lost(format, tmp_path):
    suffix, write = inputs.FORMATS[format]
    write(ITEMS, path := tmp_path / f"input{suffix}")
    content, chance = path.read_bytes(), random.Random(0)
    names = fuzz.names_in(content, path.name)
    assert len(names) >= len(ITEMS) or format == "Lines of text"
    for _ in range(60):
        with suppress(CvelensError):
            fuzz.try_map(content, path.name, chance, names)

"""Where the repository's own files are, and the data that is kept outside it."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def data_folder():
    """Holds the corpus in `data`, real reports in `samples`, and more. It need not exist."""
    return Path(os.environ.get("CVELENS_DATA", ROOT.parent / "shared")).resolve()

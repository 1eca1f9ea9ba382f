"""One run: read, merge, map, check, gate and write. Start at `run.py` and `options.py`."""

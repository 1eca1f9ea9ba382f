"""The pipeline: read, merge, weaknesses, techniques, Report."""

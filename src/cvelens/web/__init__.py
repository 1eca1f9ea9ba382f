"""The HTTP API and the analyst's workbench. It needs the `web` extra."""

"""The types that all layers share, and how their ids and values are spelled: rows, results and errors."""

"""From files, standard input and ids to Vulnerability rows, and from rows to distinct vulnerabilities."""

from cvelens.readers.files import read
from cvelens.readers.inventory import Inventory
from cvelens.readers.source import ReadOptions

__all__ = ["Inventory", "ReadOptions", "read"]

"""How much does the archive hold, and how much of that exists nowhere else?"""

from msgspec import Struct

from gauged.evidence.archive import Archive
from gauged.text import clean


class Safety(Struct):
    folder: str
    files: int
    only_here: int
    source_bytes: int
    stored_bytes: int


def safety(archive: Archive) -> Safety:
    return Safety(clean(archive.folder), *archive.catalog.totals())

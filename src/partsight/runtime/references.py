"""The references that a model stores, in one file."""

import io
import zipfile
from collections.abc import Iterable

from partsight.geometry.references import Reference, References

NO_MATCH = "It matches no reference: it is another piece, or too little of it is seen."


def packed(references: Iterable[Reference]) -> bytes:
    """A zip file of the references' own files. The same references give the same bytes."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for reference in references:
            archive.writestr(zipfile.ZipInfo(reference.name), reference.content)
    return file.getvalue()


def unpacked(content: bytes, bit_depth: int) -> References:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return References(Reference(name, archive.read(name), bit_depth) for name in archive.namelist())

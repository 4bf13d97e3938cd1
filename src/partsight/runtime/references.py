"""The references that a model stores, and where teaching allowed pieces to differ from them."""

import io
import zipfile
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from partsight.geometry.difference import Allowance
from partsight.geometry.references import Reference, References
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import ALLOWANCES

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


def packed_allowances(allowances: Mapping[str, Allowance]) -> bytes:
    """They are by each reference's SHA-256."""
    file = io.BytesIO()
    maps = {f"{key} {name}": each for key, own in allowances.items() for name, each in own.items()}
    np.savez_compressed(file, **maps)  # type: ignore[arg-type]
    return file.getvalue()


def read_allowances(card: ModelCard, read: Callable[[str], bytes]) -> dict[str, Allowance]:
    allowances: dict[str, Allowance] = {}
    for key, each in np.load(io.BytesIO(read(ALLOWANCES))).items() if ALLOWANCES in card.sha256 else ():
        allowances.setdefault(key.split()[0], {})[key.split()[1]] = each
    return allowances

"""Which photographs a model has learnt from or was tuned on, so that they never pass for new ones."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from partsight._utils.files import atomic_write
from partsight.data.dataset import Dataset, Sample
from partsight.data.splitting import TrainingSplit
from partsight.data.splitting.fingerprints import TEXTURE_BYTES, Fingerprint, originals, same_objects
from partsight.data.splitting.groups import Groups, find_groups, indices_by, upload_of
from partsight.errors import ModelError
from partsight.runtime.model_folder import PHOTOGRAPHS, read_card, read_part

NEW, VALIDATED, TRAINED = range(3)  # the later wins
NEXT_PHOTOGRAPHS = "photographs.next.json"  # where a new list waits until the card vouches for it
DISTINCTIVE = 0.25  # the greatest share of the known photographs that may have such objects too


class Provenance(BaseModel):
    """Digests and fingerprints, which survive renaming and hold no pixels."""

    trained_on: list[str] = []  # digests of files
    validated_on: list[str] = []
    # The rest are by the file's digest. Signatures and textures survive saving again, resizing and flips.
    signatures: dict[str, Annotated[list[float], Field(min_length=18, max_length=18)]] = {}
    textures: dict[str, Annotated[str, Field(pattern=f"^[0-9a-f]{{{2 * TEXTURE_BYTES}}}$")]] = {}
    upload_of: dict[str, str] = {}  # the digest of the name that its Roboflow variants share
    uploads: list[str] = []  # such names of which older models did not say whose they are

    def after(self, split: TrainingSplit) -> "Provenance":
        return self.adding(split.train.samples, split.val.samples, split.signatures)

    def adding(
        self, trained_on: Sequence[Sample], tuned_on: Sequence[Sample], prints: Mapping[Path, Fingerprint]
    ) -> "Provenance":
        digests = _digests([*trained_on, *tuned_on])
        trained = {*self.trained_on, *map(digests.__getitem__, trained_on)}
        new = {key: prints[sample.path] for sample, key in digests.items() if sample.path in prints}
        return Provenance(
            trained_on=sorted(trained),
            validated_on=sorted({*self.validated_on, *map(digests.__getitem__, tuned_on)} - trained),
            signatures=self.signatures | {key: each.signature.round(4).tolist() for key, each in new.items()},
            textures=self.textures | {key: each.texture.hex() for key, each in new.items() if each.texture},
            upload_of=self.upload_of | {key: _upload(s) for s, key in digests.items() if _is_variant(s)},
            uploads=self.uploads,
        )

    def sort(self, dataset: Dataset) -> tuple[list[Sample], list[Sample], list[Sample]]:
        """The images that were trained on, those that were validated on, and the others. Copies count."""
        if not self.trained_on and not self.validated_on:
            return [], [], list(dataset.samples)
        parts: dict[int, list[Sample]] = {TRAINED: [], VALIDATED: [], NEW: []}
        for sample, role in zip(dataset.samples, self._roles(find_groups(dataset)).tolist(), strict=True):
            parts[role].append(sample)
        return parts[TRAINED], parts[VALIDATED], parts[NEW]

    def knows(self, groups: Groups) -> np.ndarray:
        """Which of the images were trained or tuned on, or are copies of such a photograph."""
        return self._roles(groups) != NEW

    def _roles(self, groups: Groups) -> np.ndarray:
        role_of = dict.fromkeys(self.validated_on, VALIDATED) | dict.fromkeys(self.trained_on, TRAINED)
        keys = [key for key in self.signatures if key in role_of]
        known = [
            Fingerprint(np.array(self.signatures[key]), bytes.fromhex(self.textures.get(key, "")) or None)
            for key in keys
        ]
        copies = originals(groups.fingerprints, known)
        variants = self._variants(groups, keys)
        digests = _digests(groups.samples)
        roles = np.zeros(len(groups.samples), np.int64)
        for sample, photograph, *rows in zip(
            groups.samples, groups.photograph, copies, variants, strict=True
        ):
            # A file that is known itself keeps its role, whatever else it resembles.
            resembled = [role_of[keys[row]] for row in chain(*rows)]
            role = role_of.get(digests[sample]) or max(resembled, default=NEW)
            if not role and _is_variant(sample) and _upload(sample) in self.uploads:
                role = TRAINED
            roles[photograph] = max(roles[photograph], role)
        return roles[groups.photograph]

    def _variants(self, groups: Groups, keys: list[str]) -> Iterator[list[int]]:
        """For each image, the known Roboflow variants of it. A name counts only with like objects."""
        signatures = np.array([self.signatures[key] for key in keys])
        by_name = indices_by(self.upload_of.get(key) for key in keys)
        for sample, (signature, _) in zip(groups.samples, groups.fingerprints, strict=True):
            if not (rows := by_name.get(_upload(sample), [])):
                yield []
                continue
            # In a fixture every piece has the same objects, which then say nothing either.
            others = np.setdiff1d(np.arange(0, len(keys), 1 + len(keys) // 100), rows)
            common = same_objects(signature, signatures[others]).sum() > DISTINCTIVE * len(others)
            yield rows if same_objects(signature, signatures[rows]).any() and not common else []


def read_provenance(model: Path | None) -> Provenance:
    if model is None:
        return Provenance()
    settle_provenance(model)
    try:
        return Provenance.model_validate_json(read_part(model, read_card(model), PHOTOGRAPHS))
    except ValidationError as error:
        raise ModelError(f"{model / PHOTOGRAPHS} is damaged. Copy the whole folder again.") from error


def stage_provenance(model: Path, provenance: Provenance) -> str:
    """Put a new list beside a model's own, and give its hash. It counts once the card has that hash.

    Two files cannot be replaced at once. This way the card alone decides, wherever a crash falls.
    """
    content = provenance.model_dump_json().encode()
    with atomic_write(model / NEXT_PHOTOGRAPHS) as draft:
        draft.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def settle_provenance(model: Path) -> None:
    """Move a staged list into place, if it is the one that the card names."""
    with suppress(FileNotFoundError, NotADirectoryError):  # there is none, or another process was quicker
        content = (model / NEXT_PHOTOGRAPHS).read_bytes()
        if hashlib.sha256(content).hexdigest() == read_card(model).sha256.get(PHOTOGRAPHS):
            with atomic_write(model / PHOTOGRAPHS) as draft:
                draft.write_bytes(content)
            (model / NEXT_PHOTOGRAPHS).unlink()


def _digests(samples: Sequence[Sample]) -> dict[Sample, str]:
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(samples, pool.map(digest, samples), strict=True))


def digest(sample: Sample) -> str:
    with sample.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _is_variant(sample: Sample) -> bool:
    return ".rf." in sample.path.name


def _upload(sample: Sample) -> str:
    return hashlib.sha256(upload_of(sample.path).encode(errors="replace")).hexdigest()[:16]

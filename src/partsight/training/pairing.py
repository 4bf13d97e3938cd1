"""Which reference each training image shows and where, and how far the good pieces differ from theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset, Sample, varied_order
from partsight.data.side_by_side import side_by_side
from partsight.errors import DatasetError
from partsight.geometry.fit import Fit
from partsight.geometry.locator import Locator
from partsight.geometry.references import References, open_references
from partsight.images import read_rgb
from partsight.inspection.rule_set import RuleSet
from partsight.runtime.card import Designs, IgnoredArea
from partsight.runtime.model_folder import REFERENCES, read_card, read_part
from partsight.runtime.references import packed, unpacked
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.reference_limits import (
    Measures,
    difference_limits,
    measure_piece,
    odd_pieces,
    stretch_limits,
)
from partsight.training.screening import name_the_odd

LEAST_LOCATED = 0.5  # of the images; with fewer, the references are the wrong ones
SEVERAL = 3  # designs, from which validation can spare whole ones
MOST_PIECES, MOST_PIXELS, LEAST_PIECES = 120, 400_000_000, 10  # that set the limits

Fits = dict[Path, Fit]


@dataclass(frozen=True)
class Pairing:
    references: References
    fits: Fits  # of the images that match one
    unmatched: list[Sample]
    bit_depth: int

    @property
    def parts(self) -> dict[str, bytes]:
        return {REFERENCES: packed(self.references)}

    @property
    def designs(self) -> dict[Path, str]:
        """Each image's design, if there are several."""
        names = {path: fit.reference.name for path, fit in self.fits.items()}
        return names if len(set(names.values())) >= SEVERAL else {}

    def located(self, dataset: Dataset) -> Dataset:
        lost = set(self.unmatched)
        return dataset.with_samples(sample for sample in dataset.samples if sample not in lost)

    def in_words(self) -> Iterator[str]:
        shown = len({fit.reference for fit in self.fits.values()})
        yield (
            f"Located {counted(len(self.fits), 'image')} against {shown} of "
            f"{counted(len(self.references), 'reference')}."
        )
        if self.unmatched:
            names = listed([sample.name for sample in self.unmatched], most=5)
            yield f"Left out, as they match no reference: {len(self.unmatched)} ({names})."

    def digests(self, samples: Sequence[Sample]) -> tuple[str, ...]:
        """Of the references that these images show."""
        return tuple(sorted({self.fits[sample.path].reference.sha256 for sample in samples}))

    def _measure(self, ignoring: RuleSet, sample: Sample) -> Measures:
        fit = self.fits[sample.path]
        return measure_piece(read_rgb(sample.path, self.bit_depth), fit, ignoring.ignored_for_anomalies(fit))

    def learn(
        self,
        good: Sequence[Sample],
        ignored: Sequence[IgnoredArea],
        listener: Listener,
        sized: Sequence[Sample] = (),
    ) -> tuple[Designs, list[Sample]]:
        """The limits that these good pieces set, and those of them that are not odd.

        Without good pieces, the size of a piece is learnt from the `sized` ones.
        """
        some = [good[row] for row in varied_order([[self.fits[s.path].reference] for s in good])]
        affordable = np.searchsorted(np.cumsum([s.width * s.height for s in some]), MOST_PIXELS)
        some = some[: int(np.clip(affordable, LEAST_PIECES, MOST_PIECES))]
        measures = dict(
            zip(some, side_by_side(partial(self._measure, RuleSet.ignoring(ignored)), some), strict=True)
        )
        odd = {sample: why for sample, why in zip(some, odd_pieces([*measures.values()]), strict=True) if why}
        name_the_odd(odd, listener)
        kept = {sample: each for sample, each in measures.items() if sample not in odd}
        stretch = stretch_limits([self.fits[sample.path].stretches for sample in kept or sized])
        designs = Designs(
            limits=difference_limits([*kept.values()]), stretch=stretch, measured=self.digests([*kept])
        )
        return designs, [sample for sample in good if sample not in odd]


def pair_up(options: Options, *sets: Dataset | None) -> Pairing | None:
    """None without references. Those of the model that training starts from serve if none are given."""
    earlier = read_card(options.start_from) if options.start_from else None
    datasets = [each for each in sets if each is not None]
    depth = max(earlier.preprocessing.bit_depth if earlier else 8, *(each.bit_depth for each in datasets))
    if options.reference:
        references = open_references(options.reference, depth)
    elif options.start_from and earlier and earlier.references:
        references = unpacked(read_part(options.start_from, earlier, REFERENCES), depth)
    else:
        return None

    locator = Locator(references)
    samples = [sample for each in datasets for sample in each.samples if sample.split != "test"]
    found = side_by_side(lambda sample: locator.best(read_rgb(sample.path, depth)), samples)
    unmatched = [sample for sample, fit in zip(samples, found, strict=True) if fit is None]
    if len(unmatched) > (1 - LEAST_LOCATED) * len(samples):
        raise DatasetError(
            f"{len(unmatched)} of {counted(len(samples), 'image')}, such as {unmatched[0].path}, match no "
            "reference. Give --reference a photograph of each design, from the same camera."
        )
    fits = {sample.path: fit for sample, fit in zip(samples, found, strict=True) if fit}
    return Pairing(references, fits, unmatched, depth)

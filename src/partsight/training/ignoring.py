"""The areas that `train --rules` leaves out."""

from dataclasses import replace

import numpy as np

from partsight.boxes import centres
from partsight.data.dataset import Dataset, Sample
from partsight.inspection.objects import in_photograph
from partsight.inspection.regions import Region
from partsight.inspection.rule_set import design_of
from partsight.inspection.rules_file import read_rules
from partsight.runtime.card import IgnoredArea
from partsight.runtime.model_folder import read_card
from partsight.training.options import Options
from partsight.training.pairing import Pairing


def ignored_areas(options: Options) -> tuple[IgnoredArea, ...]:
    """Those of the rules, or else of the model that training starts from."""
    if options.rules:
        return read_rules(options.rules).ignored_areas
    return read_card(options.start_from).ignored if options.start_from else ()


def with_ignored_objects(dataset: Dataset, options: Options, pairing: Pairing | None) -> Dataset:
    """A labelled object in an ignored area is neither taught, nor background, nor counted for a threshold."""
    ignores = read_rules(options.rules).ignores if options.rules else ()

    def marked(sample: Sample) -> Sample:
        fit, inside = pairing.fits.get(sample.path) if pairing else None, np.zeros(len(sample.labels), bool)
        for ignore in (each for each in ignores if each.is_for(design_of(fit))):
            region = Region(tuple(map(tuple, in_photograph(ignore.region, fit).tolist())))
            named = np.isin(np.array(dataset.classes)[sample.labels], ignore.label or dataset.classes)
            inside |= named & region.contains(centres(sample.boxes))
        return replace(sample, crowd=sample.crowd | inside, difficult=sample.difficult | inside)

    return (
        dataset.with_samples(marked(s) if len(s.labels) else s for s in dataset.samples)
        if ignores
        else dataset
    )

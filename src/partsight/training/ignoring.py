"""The areas that `train --rules` leaves out."""

from dataclasses import replace

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.inspection.objects import Objects
from partsight.inspection.rule_set import RuleSet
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
    rules = read_rules(options.rules) if options.rules else RuleSet()

    def marked(sample: Sample) -> Sample:
        labelled = Detections(sample.boxes, np.ones(len(sample.labels)), sample.labels, dataset.classes)
        inside = rules.ignored(Objects.of(labelled, pairing.fits.get(sample.path) if pairing else None))
        return replace(sample, crowd=sample.crowd | inside, difficult=sample.difficult | inside)

    if not rules.ignores:
        return dataset
    return dataset.with_samples(marked(s) if len(s.labels) else s for s in dataset.samples)

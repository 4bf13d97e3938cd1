"""COCO's labels and metrics by none of Partsight's own code, as a check on it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]


class CocoScores(NamedTuple):
    ap: float  # percent
    ap50: float
    seconds: float  # of CPU time, once the input is loaded


def truth_boxes(truth: Json) -> dict[tuple[str, str], list[list[float]]]:
    """The corner boxes for each image's name and each class."""
    images = {each["id"]: Path(each["file_name"]).name for each in truth["images"]}
    labels = {each["id"]: each["name"] for each in truth["categories"]}
    defects = defaultdict(list)
    for each in truth["annotations"]:
        x, y, width, height = each["bbox"]
        defects[images[each["image_id"]], labels[each["category_id"]]].append([x, y, x + width, y + height])
    return defects


def coco_results(truth: Json, records: Sequence[Json]) -> list[Json]:
    """The lines of `detect` in COCO's format for results."""
    images = {Path(each["file_name"]).name: each["id"] for each in truth["images"]}
    labels = {each["name"]: each["id"] for each in truth["categories"]}
    results = []
    for record in records:
        for found in record["detections"]:
            left, top, right, bottom = found["box"]
            place = {"image_id": images[Path(record["image"]).name], "category_id": labels[found["label"]]}
            results.append(place | {"bbox": [left, top, right - left, bottom - top], "score": found["score"]})
    return results


def coco_scores(truth: Json, results: list[Json]) -> CocoScores:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    if not results:  # which pycocotools refuses
        return CocoScores(0.0, 0.0, 0.0)
    with redirect_stdout(None):
        labels = COCO()
        labels.dataset = {"info": {}} | truth
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(results), "bbox")
        began = time.process_time()
        for stage in evaluation.evaluate, evaluation.accumulate, evaluation.summarize:
            stage()
    return CocoScores(*(100 * evaluation.stats[:2]).tolist(), time.process_time() - began)

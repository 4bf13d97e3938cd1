"""The many spellings of good and faulty, as folders and tags have them."""

import re
from pathlib import Path

from partsight.data.dataset import Truth

GOOD = {"good", "ok", "okay", "pass", "passed", "normal", "io", "defectfree", "nodefect", "nodefects"}
FAULTY = {
    *("bad", "faulty", "defect", "defects", "defective", "ng", "nok", "nio", "ko", "notok", "notgood"),
    *("fail", "failed", "reject", "rejects", "rejected", "anomaly", "anomalous", "abnormal", "scrap"),
}


def truth_named(name: str) -> Truth | None:
    """What a name says and no more: OK, no_defect or NG2, but not bad_light."""
    word = re.sub(r"[\W\d_]", "", name.lower())
    return "good" if word in GOOD else "faulty" if word in FAULTY else None


def truth_of_folders(image: Path, root: Path) -> Truth | None:
    """What the nearest folder that says anything does, of those below `root`."""
    folders = image.relative_to(root).parts[:-1] if image.is_relative_to(root) else ()
    return next(filter(None, map(truth_named, reversed(folders))), None)

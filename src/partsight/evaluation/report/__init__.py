"""The HTML report: how good a model is, what would help, and its mistakes."""

from pathlib import Path

from partsight._utils.guard import Kind
from partsight.runtime.model_folder import CARD, REPORT


def _is_earlier_report(path: Path) -> bool:
    """A model's own report is one of the files that its card vouches for."""
    with path.open("rb") as file:
        start = file.read(4096)
    in_model = path.name == REPORT and path.with_name(CARD).exists()
    return not start or (b"Partsight report</title>" in start and not in_model)


REPORT_FILE = Kind("a report outside a model's folder", _is_earlier_report, suffixes=(".html", ".htm"))

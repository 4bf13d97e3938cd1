"""One HTML file that holds all it shows."""

from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from partsight.evaluation import tradeoff
from partsight.evaluation.pieces import PieceScores
from partsight.evaluation.report.charts import tradeoff_chart
from partsight.evaluation.report.subject import Subject


def render(template: str, subject: Subject, pieces: PieceScores, **content: Any) -> bytes:
    both = pieces.escapes.of and pieces.false_rejects.of
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template(template).render(
        subject=subject,
        date=date.today().isoformat(),
        points=tradeoff.highlights(pieces.tradeoff) if both else (),
        tradeoff_chart=tradeoff_chart(pieces.tradeoff) if both else None,
        **content,
    )
    return page.encode(errors="backslashreplace")

"""Training's plan and progress, on standard error."""

from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from partsight.cli.display.console import err
from partsight.runtime.card import ModelCard
from partsight.training.listener import Listener, Status


class TrainingDisplay(Listener):
    """A live bar on a terminal, and a line for every tenth of the way in a log."""

    def __init__(self) -> None:
        columns = BarColumn(bar_width=20), TaskProgressColumn(), TextColumn("{task.description}")
        self.bar = Progress(*columns, console=err, refresh_per_second=2)
        self.task = self.bar.add_task("", total=1)
        self.tenths_logged = 0
        self.card: ModelCard | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.live.stop()

    def say(self, sentence: str) -> None:
        self.bar.live.stop()
        err.print(sentence)

    def finish(self, card: ModelCard) -> None:
        self.card = card

    def show(self, status: Status) -> None:
        left = timedelta(seconds=round(status.seconds_left))
        text = f"{left} left, step {status.step}, loss {status.loss:.2f}"
        if status.ap50 is not None:
            text += f", val AP50 {status.ap50:.1f}"
        if err.is_terminal:
            self.bar.update(self.task, completed=status.progress, description=text)
            self.bar.start()
        elif int(10 * status.progress) > self.tenths_logged:
            self.tenths_logged = int(10 * status.progress)
            err.print(f"{status.progress:4.0%} {text}")

"""The products that a station can judge, and taking up their edits while it runs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partsight._utils.text import listed
from partsight.errors import PartsightError
from partsight.inspection.inspector import Inspector, load_inspector
from partsight.runtime.detector import Detector, load
from partsight.runtime.model_folder import FILES, read_card
from partsight.station.settings import JobFiles, Settings, read_settings

logger = logging.getLogger(__name__)
Stamp = tuple[object, ...]  # changes when a file does


class UnknownJob(PartsightError):
    """The station has no job of this number or name."""


@dataclass(frozen=True, eq=False)
class Job:
    files: JobFiles
    detector: Detector
    inspector: Inspector | None  # None if a model that needs rules has none, and so gives only boxes

    @property
    def number(self) -> int:
        return self.files.number

    @property
    def name(self) -> str:
        return self.files.title

    @property
    def bit_depth(self) -> int:
        return self.detector.card.preprocessing.bit_depth


def load_job(files: JobFiles, *, may_lack_rules: bool = False) -> Job:
    if may_lack_rules and not files.rules and not read_card(files.model).knows_roles:
        return Job(files, load(files.model, reference=files.reference or None), None)
    inspector = load_inspector(
        files.model, files.rules, reference=files.reference or None, calibration=files.calibration
    )
    return Job(files, inspector.detector, inspector)


class Jobs:
    """A piece holds on to the `Job` that it began with, so an edit never changes one half way."""

    def __init__(self, settings: Settings) -> None:
        self.on_change: Callable[[], None] = lambda: None
        # As the file has them: an option that overrides it is no edit.
        self._settings = read_settings(settings.file) if settings.file else settings
        self._wanted = {files.number: files for files in settings.job}
        self._tried: dict[int | None, Stamp] = {n: _stamp_of(files) for n, files in self._wanted.items()}
        self._last_seen: dict[int | None, Stamp] = {}
        self._refusals: dict[int | None, str] = {}  # None stands for station.toml itself
        self._jobs = {number: self._load(files) for number, files in self._wanted.items()}
        self._current, self._lock = settings.job[0].number, threading.Lock()

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs.values()))

    @property
    def current(self) -> Job:
        with self._lock:
            return self._jobs[self._current]

    @property
    def refusals(self) -> list[str]:
        """Why each edit that was not taken up was not."""
        return list(self._refusals.values())

    def find(self, job: int | str | None = None) -> Job:
        """By number, or else by name. None is the current one."""
        if job is None:
            return self.current
        found = [each for each in self if str(each.number) == str(job)] or [e for e in self if e.name == job]
        if not found:
            known = ", ".join(f"{each.number} ({each.name})" for each in self)
            raise UnknownJob(f"There is no job {job!r}. The jobs are {known}.")
        return found[0]

    def select(self, job: int | str) -> Job:
        with self._lock:
            found = self.find(job)
            before, self._current = self._current, found.number
        if before != found.number:
            self.on_change()
        return found

    def to_json(self) -> dict[str, Any]:
        return {"current": self._current, "files": [job.files.model_dump(mode="json") for job in self]}

    def take_up_edits(self) -> None:
        """Call it again and again, from one thread. What is refused leaves the old job running."""
        before = dict(self._jobs), self.refusals
        if (file := self._settings.file) and self._has_settled(None, _stamp([file])):
            self._read_again(file)
        for number, files in self._wanted.items():
            if self._has_settled(number, stamp := _stamp_of(files)):
                self._load_again(files, stamp)
        for number in [key for key in self._tried if key and key not in self._wanted]:
            self._remove(number)
        if (self._jobs, self.refusals) != before:
            self.on_change()

    def _has_settled(self, key: int | None, stamp: Stamp) -> bool:
        # Half of a rules file may be valid, and would pass what the whole rejects.
        still, self._last_seen[key] = self._last_seen.get(key) == stamp, stamp
        if not still or self._tried.get(key) == stamp:
            return False
        self._tried[key] = stamp
        return True

    def _read_again(self, file: Path) -> None:
        try:
            edited = read_settings(file)
        except PartsightError as error:
            return self._refuse(None, f"The edit was refused, and the old jobs go on. {error}")
        self._wanted = {files.number: files for files in edited.job}
        self._refusals.pop(None, None)
        if keys := [key for key, value in edited if key != "job" and value != getattr(self._settings, key)]:
            self._refuse(None, f"The edit of {', '.join(keys)} in {file.name} waits for a restart.")
        return None

    def _load_again(self, files: JobFiles, stamp: Stamp) -> None:
        try:
            job = self._load(files)
            _refuse_unruled_classes(self._jobs.get(files.number), job)
        except Exception as error:  # whatever a file holds, the line goes on
            old = ", and the old one goes on" if files.number in self._jobs else ""
            self._refuse(files.number, f"The edit of job {files.number} was refused{old}. {error}")
            return
        if _stamp_of(files) == stamp:
            self._jobs[job.number] = job
            self._refusals.pop(job.number, None)
            logger.info("Took up the edit of job %s (%s).", job.number, job.name)

    def _remove(self, number: int) -> None:
        with self._lock:
            if number == self._current:
                self._refuse(number, f"Job {number} is running, and is removed once another is chosen.")
                self._tried[number] = ()
                return
            for known in (self._jobs, self._tried, self._refusals):
                known.pop(number, None)

    def _load(self, files: JobFiles) -> Job:
        return load_job(files, may_lack_rules=self._settings.file is None and not self._settings.source)

    def _refuse(self, key: int | None, reason: str) -> None:
        if self._refusals.get(key) != reason:
            logger.warning("%s", reason)
        self._refusals[key] = reason


def _refuse_unruled_classes(running: Job | None, edited: Job) -> None:
    """A role can be inferred wrongly, and nobody reads the start of a run that is already going."""
    if not (running and running.inspector):
        return
    if edited.inspector is None:
        raise PartsightError("The new model needs rules, and the job has none.")
    before, after = (set(job.rule_set.forbidden) for job in (running.inspector, edited.inspector))
    new = [
        name
        for name in edited.inspector.unruled_classes
        if name not in running.detector.classes or name in before - after
    ]
    if new:
        raise PartsightError(f"No rule names {listed(new)}, which the new model finds or allows. Add a rule.")


def _stamp_of(files: JobFiles) -> Stamp:
    model = [files.model / name for name in FILES]  # and not a log that someone keeps beside them
    return files, *_stamp([*model, files.rules, *files.reference, files.calibration])


def _stamp(places: list[Path | None]) -> Stamp:
    stamps = []
    for place in filter(None, places):
        with suppress(OSError):
            for path in sorted(place.iterdir()) if place.is_dir() else [place]:
                status = path.stat()
                stamps.append((path, status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    return tuple(stamps)

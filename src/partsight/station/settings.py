"""station.toml: a station's source, jobs, history and links."""

import ipaddress
import os
import re
from collections import Counter
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from partsight._utils.toml import read_toml
from partsight._utils.validation import explain
from partsight.errors import PartsightError

LOOPBACK = "127.0.0.1"
GENICAM = "genicam:"
SHIFTS_FORM = (
    'Give each start once, in order, as HH:MM on a 24-hour clock: shifts = ["06:00", "14:00", "22:00"]'
)
CLOCK = re.compile(r"([01]?\d|2[0-3])(?::([0-5]\d)(?::([0-5]\d))?)?")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (Path(info.context or "") / path.expanduser()).absolute()


Place = Annotated[Path, Field(strict=False), AfterValidator(_beside_the_file)]
Port = Annotated[int, Field(ge=0, le=65535)]  # 0 takes a free one


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class JobFiles(Section):
    number: int = Field(ge=1, le=65535)  # 0 is what a register holds before anyone has written it
    name: str | None = Field(None, min_length=1)
    model: Place
    rules: Place | None = None
    reference: list[Place] = []
    calibration: Place | None = None

    @field_validator("reference", mode="before")
    @classmethod
    def _one_or_several(cls, reference: Any) -> Any:
        return reference if isinstance(reference, list) else [reference] if reference else []

    @property
    def title(self) -> str:
        return self.name or f"job {self.number}"


class Http(Section):
    host: str = LOOPBACK
    port: Port = 8000
    max_upload_mb: float = Field(default=64, gt=0, le=2000)
    queue: int = Field(default=32, ge=1)


class Modbus(Section):
    host: str = LOOPBACK
    port: Port = 5020
    clients: list[IPvAnyNetwork] = []

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if not self.clients and not is_loopback(self.host):
            raise ValueError(
                f"Modbus has no login, so host {self.host!r} needs the addresses that may connect: "
                'clients = ["192.168.0.10"]'
            )
        return self


class Certified(Section):
    certificate: Place | None = None
    key: Place | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both certificate and key, or neither")
        return self


class Mqtt(Certified):
    url: str = "mqtt://localhost:1883"
    topic: str = Field(pattern=r"^[^#+\x00]*[^#+\x00/]$")
    ca_file: Place | None = None
    triggers: bool = True  # or else it only reports

    @model_validator(mode="after")
    def _names_a_broker(self) -> Self:
        if "@" in self.url:
            raise ValueError("take the login out of url, and set PARTSIGHT_MQTT_USER and _PASSWORD")
        url = urlsplit(self.url)
        if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.port == 0:
            raise ValueError("url must be mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        if url.scheme == "mqtt" and (self.ca_file or self.certificate):
            raise ValueError("certificates are for TLS, so url must start with mqtts://")
        return self


class OpcUa(Certified):
    host: str = LOOPBACK
    port: Port = 4840


class GenICam(Section):
    producer: Place | None = None
    trigger: str | None = None  # "Software", "Off", or an input such as "Line1"
    features: dict[str, bool | int | float | str] = {}


class Settings(Section):
    source: str | None = Field(None, min_length=1)
    timeout: float = Field(2, gt=0, le=3600)
    stream_delay: float = Field(0.5, ge=0, le=60)
    history: Place | None = Field(Path("history"), validate_default=True)  # None is a temporary one
    history_gb: float = Field(10, gt=0)
    keep_one_pass_in: int = Field(50, ge=0)
    log: Place | None = None
    shifts: list[time] = [time(6), time(14), time(22)]
    job: list[JobFiles] = Field(min_length=1)
    http: Http = Http()
    modbus: Modbus | None = None
    mqtt: Mqtt | None = None
    opcua: OpcUa | None = None
    genicam: GenICam = GenICam()
    _file: Path | None = None

    @classmethod
    def for_model(
        cls,
        model: str | os.PathLike[str],
        rules: str | os.PathLike[str] | None = None,
        *,
        reference: str | os.PathLike[str] | list[Path] | None = None,
        calibration: str | os.PathLike[str] | None = None,
        history: str | os.PathLike[str] | None = None,
        log: str | os.PathLike[str] | None = None,
    ) -> Self:
        """A station with one job and no source. Without `history`, it forgets its pieces when it stops."""
        files = {"model": model, "rules": rules, "reference": reference, "calibration": calibration}
        job = {"number": 1, "name": Path(model).resolve().name, **files}
        return cls.model_validate(
            {"job": [job], "history": history, "log": log, "history_gb": 10 if history else 0.25}
        )

    @property
    def file(self) -> Path | None:
        """The station.toml that these settings were read from."""
        return self._file

    @property
    def is_triggered(self) -> bool:
        return bool(self.modbus or self.opcua or (self.mqtt and self.mqtt.triggers))

    @field_validator("source", mode="before")
    @classmethod
    def _camera_number(cls, source: Any) -> Any:
        return str(source) if type(source) is int else source

    @field_validator("shifts", mode="before")
    @classmethod
    def _starts_of_shifts(cls, given: Any) -> list[time]:
        """Pydantic's own reading would take 6 for six seconds past midnight."""
        starts = []
        for each in given if isinstance(given, list) and given else [given]:
            if not (clock := CLOCK.fullmatch(str(each).strip())):
                raise ValueError(f"shifts is {each!r}. {SHIFTS_FORM}")
            hour, minute, second = map(int, clock.groups("0"))
            starts.append(time(hour, minute, second))
        # Shifts go round the clock once. [6, 2, 10] is a 12-hour clock's, and [6,5, 14] has a decimal comma.
        if sum(start >= after for start, after in zip(starts, [*starts[1:], starts[0]], strict=True)) > 1:
            raise ValueError(
                f"shifts reads as {', '.join(f'{start:%H:%M}' for start in starts)}. {SHIFTS_FORM}"
            )
        return starts

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        uses = Counter(value for job in self.job for value in (job.number, job.title))
        if repeated := [value for value, count in uses.items() if count > 1]:
            raise ValueError(f"two jobs are both {repeated[0]!r}. Give each its own number and name")
        if self.is_triggered and not self.source:
            raise ValueError('a trigger needs a camera to take a frame from. Add source = "camera/"')
        if self.genicam != GenICam() and not (self.source or "").startswith(GENICAM):
            raise ValueError('[genicam] is for source = "genicam:SERIAL"')
        return self


def login_for(link: Literal["mqtt", "opcua"]) -> tuple[str, str] | None:
    """The user and password, from the environment, which keeps them out of a file that gets copied."""
    names = [f"PARTSIGHT_{link.upper()}_{part}" for part in ("USER", "PASSWORD")]
    user, password = (os.environ.get(name, "") for name in names)
    if bool(user) != bool(password):
        raise PartsightError(f"Set both {names[0]} and {names[1]}, or neither.")
    return (user, password) if user else None


def read_settings(path: str | os.PathLike[str]) -> Settings:
    path = Path(path)
    document, _ = read_toml(path, "a station.toml", forms={"shifts": SHIFTS_FORM})
    try:
        settings = Settings.model_validate(document, context=path.parent)
    except ValidationError as error:
        raise PartsightError("\n".join(f"{path}: {_explain(fault)}." for fault in error.errors())) from error
    settings._file = path.absolute()
    return settings


def _explain(fault: Any) -> str:
    place = fault["loc"]
    section, where = Settings, ""
    if place and (inner := _section_named(place[0])) and (place[1:] or fault["type"] == "value_error"):
        numbered = place[0] == "job"
        where = f"[[job]] {place[1] + 1}: " if numbered else f"[{place[0]}]: "
        section, place = inner, place[1 + numbered :]
    if not where and place == ("job",):
        return "it has no jobs. Start each with a line [[job]]"
    return where + explain(fault, (*place, "it")[0], section.model_fields, Settings.model_fields)


def _section_named(key: str) -> Any:
    kind = field.annotation if (field := Settings.model_fields.get(key)) else None
    return next((k for k in (*get_args(kind), kind) if isinstance(k, type) and issubclass(k, Section)), None)

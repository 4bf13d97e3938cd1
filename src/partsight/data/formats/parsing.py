"""Files and values from strangers, read within limits. Every failure is an `Unreadable`."""

import json
import math
import re
import reprlib
import unicodedata
from pathlib import Path
from typing import Any

import yaml
from lxml import etree

from partsight.data.formats import limits
from partsight.data.formats.annotations import Unreadable

Element = etree._Element

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d?,\d{3}")
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
FLAGS = {"1": True, "true": True, "yes": True} | dict.fromkeys(
    ("0", "false", "no", "", "none", "unspecified"), False
)

shown = reprlib.repr  # a value in a message, cut short if it is long


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise Unreadable(
                f"{size:,} bytes is past the limit of {limit // limits.MIB} MiB. Split the file."
            )
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be opened ({error.strerror}).") from None


def read_text(path: Path, limit: int = limits.MAX_TEXT_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Unreadable(f"byte {error.start} is not Unicode text. Save the file as UTF-8.") from None


def ascii_head(path: Path) -> str:
    """The ASCII at the start of a file that could not be read, to tell whether it matters."""
    try:
        with path.open("rb") as file:
            return file.read(limits.MIB // 16).replace(b"\0", b"").decode("ascii", errors="ignore")
    except OSError:
        return ""


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, trimmed, each behind its number."""
    lines = enumerate(re.split(r"\r\n|\r|\n", read_text(path)), start=1)
    return [(number, text) for number, line in lines if (text := line.strip().strip("\ufeff\u200b\x1a"))]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, limits.MAX_DOCUMENT_BYTES))
    except RecursionError:
        raise Unreadable("the JSON is nested too deeply to be labels.") from None
    except ValueError as error:
        raise Unreadable(f"damaged JSON ({error}). Correct it, or export it again.") from None


def read_yaml(path: Path) -> Any:
    try:
        # The base loader leaves every value as text, so that classes named "no" or "010" stay so.
        return yaml.load(read_text(path, limits.MAX_YAML_BYTES), yaml.BaseLoader)
    except RecursionError:
        raise Unreadable("the YAML is nested too deeply to be a data set's description.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise Unreadable(f"damaged YAML ({' '.join(str(error).split())}). Correct it.") from None


def read_xml(path: Path) -> Element:
    """The root element, with every tag and attribute name in lower case and without its namespace."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(read_bytes(path, limits.MAX_DOCUMENT_BYTES).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise Unreadable(f"damaged XML ({error.msg}). Correct it, or save it again as UTF-8.") from None
    declarations: Any = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or any(True for _ in root.iter(etree.Entity)):
        raise Unreadable("XML entities are not expanded. Write their text out in full.")
    for element in root.iter():
        tag = element.tag.rpartition("}")[2].lower()
        if tag != element.tag and tag.isalpha():
            element.tag = tag
        for name, value in element.items():
            if not name.islower() and name.isalnum():
                element.set(name.lower(), value)
    return root


def number(value: object, what: str, image_size: tuple[float, float] | None = None) -> float:
    """A number, or text that spells one with a decimal point or comma.

    The comma in 10,250 is a decimal one only where 10250 would lie far outside the image.
    """
    if isinstance(value, str) and NUMBER.fullmatch(text := value.strip()):
        reach = 1.5 * max(image_size) if image_size else math.inf
        if THOUSANDS_OR_DECIMAL.fullmatch(text) and abs(int(text.replace(",", ""))) <= reach:
            raise Unreadable(f"the comma in {what} {text!r} may mark thousands or decimals. Use a point.")
        value = float(text.replace(",", "."))
    if value is None:
        raise Unreadable(f"{what} is missing. Add it, or remove the object.")
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= limits.MAX_NUMBER:
        raise Unreadable(f"{what} is {shown(value)}, which is not a usable number. Correct it.")
    return float(value)


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """None where the size is missing, zero or nonsense: the image itself knows better."""
    try:
        size = number(width, "width"), number(height, "height")
    except Unreadable:
        return None
    return size if min(size) >= 1 else None


def flag(value: object, what: str) -> bool:
    text = str(value).strip().lower().removesuffix(".0")
    if text not in FLAGS:
        raise Unreadable(f"{what} is {shown(value)}. Make it 0 or 1.")
    return FLAGS[text]


def class_name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise Unreadable(f"the class name is {'missing' if value is None else shown(value)}. Give it one.")
    name = unicodedata.normalize("NFC", str(value).strip()).replace("\N{NO-BREAK SPACE}", " ")
    if len(name) > limits.MAX_NAME_LENGTH or UNPRINTABLE.search(name):
        raise Unreadable(
            f"the class name {shown(name)} is not one line of at most {limits.MAX_NAME_LENGTH} characters. "
            "Rename it."
        )
    return name


def as_list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise Unreadable(f"{what} is {shown(value)}, not a list. Export the labels again.")
    return value


def as_dict(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Unreadable(f"{what} is {shown(value)}, not a JSON object. Export the labels again.")
    return value

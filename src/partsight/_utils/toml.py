"""Reading a TOML file that someone typed. No message quotes a line, which may hold a password."""

import codecs
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partsight.errors import PartsightError

MAX_BYTES = 1 << 20

BACKSLASH = "a backslash, which TOML takes for the start of a code. Put such text in 'single quotes'"
DECIMAL_COMMA = "a comma in a number. Write a decimal point, as in 20.5"
# What breaks a line, if it stands outside the line's strings and comment.
SLIPS = {
    "```": "the backticks of a code block, copied with the text. Delete them",
    "[\u2018-\u201e\xab\xbb\xb4]": "curly quotes, as a word processor makes them. Type straight ones",
    r"\\": BACKSLASH,
    r"=\s*[-+]?[\d.]*\s*,\s*\d": f"{DECIMAL_COMMA}, and put a list in [brackets]",
    "[\xa0\u2000-\u200f\u202f\u3000\ufeff]": "a no-break or invisible space. Type the line again",
    r"=\s*(?!true\b|false\b)[^\W\d]": "a word without quotes. Only true and false, in lower case, need none",
}
STRING_OR_COMMENT = re.compile(
    r"#[^\n]*|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'"
    r"|(?P<name>\bname[ \t]*=[ \t]*)?"
    r'(?P<escaping>"""(?:\\.|[^\\])*?(?:"{3,5}|\Z)|"(?:\\[^\n]|[^"\\\n])*+")',
    re.DOTALL,
)
# A backslash, a quote, a character by its number, or a continued line. The others make control characters.
MEANT_ESCAPE = re.compile(r'\\(?:[\\"]|(?:u|U[0-9a-fA-F]{4})(?!00[01])[0-9a-fA-F]{4}|[ \t\r]*\n)')


def read_toml(
    path: Path,
    noun: str,
    refusal: type[PartsightError] = PartsightError,
    forms: Mapping[str, str] | None = None,
) -> tuple[dict[str, Any], bytes]:
    """The document, and the bytes that it was read from. `forms` says how to write some keys' values."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise refusal(f"{path} cannot be read ({error.strerror}). Give {noun}.") from error
    if len(content) > MAX_BYTES:
        raise refusal(f"{path} is over the limit of 1 MiB for {noun}. Give the TOML file.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise refusal(f"{path} is in UTF-16, which Notepad calls Unicode. Save it as UTF-8.")
    try:
        document = tomllib.loads(text := content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refusal(
            f"{path}: line {line} has a character in another encoding, such as Windows-1252 (ANSI). "
            "Save the file as UTF-8."
        ) from error
    except (ValueError, RecursionError) as error:
        raise refusal(f"{path} is not TOML: {error}. {_remedy(text, str(error), forms or {})}.") from error
    for line, syntax in enumerate(_syntax(text), start=1):
        if "\\" in syntax:  # "data\records" is sound TOML, with a carriage return in it
            raise refusal(f"{path}: line {line} has {BACKSLASH}.")
    return document, content


def _remedy(text: str, error: str, forms: Mapping[str, str]) -> str:
    """What to do about the line at which the parser stopped."""
    named = re.search(r"\(at line (\d+)", error)
    number = int(named[1]) if named else text.rstrip().count("\n") + 1
    lines = _syntax(text)[:number]
    keys = re.findall(r"^[ \t]*(\w+)[ \t]*=", "\n".join(lines), re.MULTILINE)
    # The backslash that ends "folder\" hides the closing quote, and the next quote closes it.
    line = lines[-1] + "\\" * bool(re.search(r'\w\\"\s*[,\]}#]', text.split("\n")[number - 1]))
    slip = next((f"The line has {name}" for pattern, name in SLIPS.items() if re.search(pattern, line)), None)
    return ". ".join(filter(None, [slip, forms.get(keys[-1]) if keys else None])) or "Correct that line"


def _syntax(text: str) -> list[str]:
    """The lines without comments and the contents of strings, but for a backslash that cannot be meant."""

    def emptied(found: re.Match[str]) -> str:
        left = MEANT_ESCAPE.sub("", found["escaping"] or "")
        if key := found["name"] or "":  # a name is only ever shown, and may be meant to have two lines
            left = left.replace("\\n", "")
        return key + '""' + "\\" * ("\\" in left) + "\n" * found[0].count("\n")

    return STRING_OR_COMMENT.sub(emptied, text).split("\n")

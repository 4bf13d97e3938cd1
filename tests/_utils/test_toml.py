import re

import pytest

from partsight._utils.toml import read_toml
from partsight.errors import PartsightError

CAUSES = ["backticks", "backslash", "comma", "curly", "invisible", "without quotes", "UTF-16", "Windows-1252"]


def read(content, folder):
    (path := folder / "a.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_toml(path, "a file")[0]


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((rf'a = "secret\{letter}est"', "backslash") for letter in "btnfrUusx"),
        (r'a = "secret\u0000"', "backslash"),
        (r'a = "secret\"', "backslash"),
        (r'a = "secret\" # "so"', "backslash"),
        (r'a = ["secret\", "b"]', "backslash"),
        (r'a = { b = ["c", "secret\new"] }', "backslash"),
        (r'a = """secret\new"""', "backslash"),
        (r'name = "secret\right"', "backslash"),
        (r"a = C:\secret", "backslash"),
        ("a = 20,5", "comma"),
        ("a = -0,5  # C:\\secret", "comma"),
        ("a = 1.000,5", "comma"),
        ("a = { b = 2,5 }", "comma"),
        ("a = \u201csecret\u201d", "curly"),
        ('a = "secret\u201d', "curly"),
        ("a = \u2018secret\\new\u2019", "curly"),
        ("a\xa0= 1", "invisible"),
        ("a = secret", "without quotes"),
        ("```toml", "backticks"),
        ("a = True", "without quotes"),
        ("a = 'C:\\secret' 1  # \u201c= 2,5\u201d", None),
        ("a = 20 mm", None),
        ("[[a]", None),
        ("first = 2", None),
    ],
)
def test_a_slip_is_named_and_nothing_else_is_blamed(tmp_path, line, cause, ending):
    with pytest.raises(PartsightError) as error:
        read(f"first = '''one\ntwo\\n'''\n{line}{ending}", tmp_path)
    message = str(error.value).removeprefix(str(tmp_path))
    assert [each for each in CAUSES if each in message] == [cause] * bool(cause)
    assert re.search("line 3|end of document", message)
    assert not re.search("secret|UTF-8", message)


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("utf-16", "UTF-16"),
        ("utf-16-le", "UTF-16"),
        ("utf-16-be", "UTF-16"),
        ("cp1252", "line 2.*Windows-1252"),
    ],
)
def test_another_encoding_is_named(tmp_path, encoding, cause):
    with pytest.raises(PartsightError, match=f"{cause}.*as UTF-8"):
        read("a = 1\nb = 'Größe'".encode(encoding), tmp_path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"'data\records'", "data\\records"),
        (r'"data\\records"  # not "data\records"', "data\\records"),
        (r'"a 2\" nut, \u00d8 5,5 \U0001F529"', 'a 2" nut, Ø 5,5 \U0001f529'),
        ('"it\'s \u201cfine\u201d # here"', "it's \u201cfine\u201d # here"),
        ('"""one \\\r\n  two"""', "one two"),
        ("[0,0, 80,96]", [0, 0, 80, 96]),
    ],
)
def test_what_was_typed_on_purpose_is_read(tmp_path, typed, meant):
    assert read(f"a = {typed}\n", tmp_path) == {"a": meant}

import pytest

from tests.runtime.fake_model import write_fake_model

RULES = """
[[rule]]
name = "two nuts on the flange"
label = "nut"
count = 2
region = [0, 0, 80, 96]

[[rule]]
label = ["bolt"]
max = 0
"""


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """The working folder, with the fake model `m` and `rules.toml`."""
    monkeypatch.chdir(tmp_path)
    write_fake_model(tmp_path / "m")
    (tmp_path / "rules.toml").write_text(RULES)
    return tmp_path

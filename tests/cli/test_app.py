"""What holds for every command."""

import os
import subprocess
import sys

import pytest
import typer

from partsight.cli.app import app
from partsight.cli.command import expanded
from partsight.images import save_image
from tests.inspection.pieces import GOOD


def single_valued_options(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from single_valued_options(command, (*words, name))
        for option in command.params:
            if option.opts[0].startswith("-") and not option.multiple and not option.is_flag:
                yield (*words, name), option


def test_no_repeated_option_replaces_the_first():
    group = typer.main.get_command(app)
    options = list(single_valued_options(group))
    assert len(options) > 50
    for words, option in options:
        once = [option.opts[0], *["1"] * option.nargs]
        with pytest.raises(Exception, match=f"{option.opts[0]} is given 2 times"):
            group.main([*words, *once, *once], standalone_mode=False)


def test_a_repeated_option_is_bad_usage(cli):
    ran = cli("inspect", "m", "in", "--rules", "a.toml", "--rules=b.toml")
    assert (ran.status, "--rules is given 2 times" in ran.err) == (2, True)


def test_on_windows_wildcards_are_expanded_and_passwords_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("word", "oops")
    for name in "[1]a.jpg", "[1]b.jpg":
        (tmp_path / name).touch()
    secrets = ["rtsp://admin:pa$word@cam/live?a=*", "--token", "$word%word%*", "~x"]
    assert expanded(["[1]*.jpg", *secrets]) == ["[1]a.jpg", "[1]b.jpg", *secrets]


@pytest.mark.parametrize("options", [["--json", "-"], [], ["--help"]])
def test_a_closed_pipe_is_not_taken_for_a_failed_piece(workplace, options):
    save_image(workplace / "a.png", GOOD)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "partsight", "inspect", "m", "a.png", "--rules", "rules.toml", *options]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, b"Traceback" in ran.stderr) == (2, False)


@pytest.mark.parametrize(("name", "status"), [("a.png", 0), ("missing.png", 3)])
def test_the_status_is_the_verdicts_where_there_is_no_console(cli, workplace, monkeypatch, name, status):
    save_image(workplace / "a.png", GOOD)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        patch.setattr(sys, "stderr", None)
        assert cli("inspect", "m", name, "--rules", "rules.toml").status == status

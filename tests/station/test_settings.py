from datetime import time

import pytest

from partsight.errors import PartsightError
from partsight.station.settings import read_settings
from tests.station.lines import ONE_JOB


def test_paths_are_relative_to_the_file_and_listeners_are_on_loopback(tmp_path):
    text = f'source = 0\nshifts = ["07:30", 19:30:00]\n{ONE_JOB}[modbus]\n[opcua]\n'
    (tmp_path / "station.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")  # as Notepad saves it
    settings = read_settings(tmp_path / "station.toml")
    assert (settings.history, settings.job[0].model) == (tmp_path / "history", tmp_path / "m")
    assert (settings.source, settings.shifts) == ("0", [time(7, 30), time(19, 30)])
    assert {settings.http.host, settings.modbus.host, settings.opcua.host} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("timeuot = 1", "", "unknown key 'timeuot'. Use 'timeout'"),
        ("", "product = 1", "[[job]] 1: unknown key 'product'"),
        ("", "timeout = 1", "timeout belongs at the top"),
        ("", "[modbus]\nprot = 1", "[modbus]: unknown key 'prot'. Use 'port'"),
        ("timeout = 0", "", "timeout is 0"),
        ("timeout = nan", "", "timeout is nan"),
        ("http = 8000", "", "http is 8000"),
        ('shifts = ["early"]', "", "shifts is 'early'"),
        ("", "[[job]]\nnumber = 2", "[[job]] 2: model is missing"),
        ("", ONE_JOB, "two jobs are both 1"),
        ("", "[modbus]", "needs a camera"),
        ("", "[genicam]\ntrigger = 'Off'", "genicam:SERIAL"),
        ("source = 'c'", "[modbus]\nhost = '0.0.0.0'", "Modbus has no login"),
        ("source = 'c'", "[modbus]\nclients = ['plc']", "clients is 'plc'"),
        ("source = 'c'", "[mqtt]\ntopic = 'a/#'", "topic is 'a/#'"),
        ("source = 'c'", "[mqtt]\ntopic = 'a'\nurl = 'mqtt://me:secret@localhost'", "take the login out"),
        ("source = 'c'", "[mqtt]\ntopic = 'a'\nca_file = 'ca.pem'", "mqtts://"),
        ("source = 'c'", "[opcua]\nkey = 'key.pem'", "both certificate and key"),
        ('source = "C:\\Users"', "", "'single quotes'"),
    ],
)
def test_a_fault_is_named(tmp_path, before, after, message):
    (tmp_path / "station.toml").write_text(f"{before}\n{ONE_JOB}{after}")
    with pytest.raises(PartsightError) as error:
        read_settings(tmp_path / "station.toml")
    assert message in str(error.value)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [("source = 'nowhere'", "is not a folder"), ("source = '.'", "would be taken for pieces")],
)
def test_a_source_that_cannot_work_is_refused_before_anything_is_written(start, workplace, text, message):
    with pytest.raises(PartsightError, match=message):
        start(text)
    assert not (workplace / "history").exists()

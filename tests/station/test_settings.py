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
        ('history = "data\\records"', "", "line 1 has a backslash"),
        ('source = "rtsp://plant\\tom:secret@camera"', "", "line 1 has a backslash"),
        ('source = "rtsp://me:secret\\x@camera"', "", "a backslash"),
        ("source = rtsp://me:secret@camera", "", "without quotes"),
        ('source = ["rtsp://me:secret@camera"]', "", "source is wrong"),
        ('mqtt = "mqtt://me:secret@localhost"', "", "mqtt is wrong"),
        ("timeout = 2,5", "", "decimal point"),
        ('timeout = "2,5"', "", "decimal point"),
    ],
)
def test_a_fault_is_named(tmp_path, before, after, message):
    (tmp_path / "station.toml").write_text(f"{before}\n{ONE_JOB}{after}")
    with pytest.raises(PartsightError) as error:
        read_settings(tmp_path / "station.toml")
    assert message in str(error.value)
    assert "secret" not in str(error.value)


def shifts_of(typed, folder):
    (folder / "station.toml").write_text(f"shifts = {typed}\n{ONE_JOB}")
    return [f"{start:%H:%M}" for start in read_settings(folder / "station.toml").shifts]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("[6, 14, 22]", ["06:00", "14:00", "22:00"]),
        ("[22, 6, 14]", ["22:00", "06:00", "14:00"]),
        ('["6:00", "14:30:00", 22:15:00]', ["06:00", "14:30", "22:15"]),
        ('[0, "08", "16"]', ["00:00", "08:00", "16:00"]),
        ("7", ["07:00"]),
    ],
)
def test_shifts_are_read_as_they_were_meant(tmp_path, typed, meant):
    assert shifts_of(typed, tmp_path) == meant


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "[6.30, 14.30]",
            "[6.0]",
            '["6.30"]',
            "[600, 1400]",
            '["0600"]',
            "[8, 16, 24]",
            '["24:00"]',
            "[-2]",
        ),
        *('["06:00Z"]', '["06:00+01:00"]', '["6 pm"]', '["06:00-14:00"]', "[2027-01-04T06:00:00]", "[true]"),
        *("[6, 6]", '[6, 14, "06:00"]', "[6, 2, 10]", "[6,5, 14]", "[6,15, 14,20]", "[]", '"6:00, 14:00"'),
        *("[6:00, 14:00]", "[06, 14]", "[\n6,\n14h,\n]", "6, 14, 22"),
    ],
)
def test_shifts_that_are_in_doubt_are_refused_with_their_form(tmp_path, typed):
    with pytest.raises(PartsightError, match=r'HH:MM.*"06:00"'):
        shifts_of(typed, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("source = 'nowhere'", "is not a folder"), ("source = '.'", "would be taken for pieces")],
)
def test_a_source_that_cannot_work_is_refused_before_anything_is_written(start, workplace, text, message):
    with pytest.raises(PartsightError, match=message):
        start(text)
    assert not (workplace / "history").exists()

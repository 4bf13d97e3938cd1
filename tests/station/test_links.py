"""Each link against a real peer on loopback: Debian's mbpoll and mosquitto, and an OPC UA client."""

import asyncio
import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from asyncua import Client, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from cryptography.x509.oid import ExtendedKeyUsageOID
from paho.mqtt import client as paho

from partsight.errors import PartsightError
from partsight.inspection.record import Cause
from partsight.station.handshake import Request
from partsight.station.links.mqtt import read_trigger
from tests.inspection.pieces import GOOD, STRAY_BOLT
from tests.station.lines import FAIL, PASS, expose, free_port, mosquitto, png, program, recorded, until

CAMERA = "source = 'camera'\ntimeout = 30\n"
HOLDING, INPUT, COILS = 4, 3, 0  # mbpoll's names for the tables


def mbpoll(station, table, address, *values, count=1, unit=1):
    """The registers that were read, or None if the station refused."""
    port = station.addresses["modbus"].rpartition(":")[2]
    options = f"-1 -0 -o 10 -p {port} -a {unit} -t {table} -r {address}" + ("" if values else f" -c {count}")
    command = [program("mbpoll"), *options.split(), "127.0.0.1", *map(str, values)]
    ran = subprocess.run(command, capture_output=True, text=True)
    return None if ran.returncode else [int(value) for value in re.findall(r"\]:\s+(\d+)", ran.stdout)]


def modbus_answer(station):
    return until(lambda: (read := mbpoll(station, INPUT, 0, count=6, unit=17))[3] and read)


def test_modbus_carries_the_handshake_and_its_registers_outlive_a_restart(start):
    station = start(CAMERA + "[modbus]\nport = 0")
    mbpoll(station, HOLDING, 0, 2, 40000)
    assert mbpoll(station, INPUT, 0) == [0]
    expose(STRAY_BOLT)
    ready, beat, *answer = modbus_answer(station)
    assert (ready, answer) == (1, [40000, PASS, 2, 0])
    until(lambda: mbpoll(station, INPUT, 1) != [beat])

    station = start(CAMERA + "[modbus]\nport = 0")
    assert (mbpoll(station, HOLDING, 0, count=2), mbpoll(station, INPUT, 3)) == ([2, 40000], [0])
    mbpoll(station, HOLDING, 0, 1)
    mbpoll(station, HOLDING, 1, 5)
    expose(STRAY_BOLT)
    assert modbus_answer(station)[2:] == [5, FAIL, 1, 2]
    assert [piece["trigger"] for piece in station.history.pieces()] == [40000, 5]


def test_modbus_refuses_other_registers(start):
    station = start(CAMERA + "[modbus]\nport = 0\nclients = ['127.0.0.0/30']")
    assert mbpoll(station, INPUT, 0) == [1]
    assert (
        mbpoll(station, HOLDING, 1, 7, 7) is mbpoll(station, INPUT, 6) is mbpoll(station, COILS, 0, 1) is None
    )
    assert mbpoll(station, HOLDING, 0, count=2) == [0, 0]


def test_modbus_shuts_out_a_client_that_is_not_listed(start):
    station = start(CAMERA + "[modbus]\nport = 0\nclients = ['127.0.0.2']")
    assert mbpoll(station, HOLDING, 0, 1, 1) is None
    assert not station.health().busy


@contextmanager
def subscriber(port):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.heard = {"line/status": [{}], "line/result": []}
    client.on_message = lambda _, __, message: client.heard[message.topic].append(json.loads(message.payload))
    client.connect("127.0.0.1", port)
    client.subscribe([(topic, 1) for topic in client.heard])
    client.status = lambda: client.heard["line/status"][-1]
    client.loop_start()
    yield client
    client.disconnect()
    client.loop_stop()


def test_mqtt_answers_each_trigger_once_and_ignores_a_retained_one(start, workplace):
    with mosquitto(workplace, port := free_port()), subscriber(port) as plc:
        plc.publish("line/trigger", '{"job": 1, "trigger": 6}', qos=1, retain=True).wait_for_publish()
        start(CAMERA + f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\ntopic = 'line'")
        until(lambda: plc.status().get("ready"))
        for payload in ("rubbish", *['{"job": 2, "trigger": 7}'] * 2):
            plc.publish("line/trigger", payload, qos=1)
        until(lambda: not plc.status()["ready"])
        expose(STRAY_BOLT, "SN-7.png")
        until(lambda: plc.status()["verdict"] == PASS)
        plc.publish("line/trigger", '{"job": 1, "trigger": 8, "product": "B"}', qos=1)
        until(lambda: plc.heard["line/result"][1:])
        start.stop()
        until(lambda: not plc.status()["online"])
    assert [(each["trigger"], each["image"], each["cause"]) for each in plc.heard["line/result"]] == [
        (7, "SN-7.png", 0),
        (8, "trigger 8", Cause.ERROR),
    ]


def test_mqtt_reports_pieces_and_waits_for_a_broker_that_is_not_there_yet(start, workplace):
    station = start(
        f"[mqtt]\nurl = 'mqtt://127.0.0.1:{(port := free_port())}'\ntopic = 'line'\ntriggers = false"
    )
    assert "cannot be reached" in until(lambda: station.health().warnings)[0]
    with mosquitto(workplace, port), subscriber(port) as listener:
        until(lambda: listener.status().get("ready") and not station.health().warnings)
        piece = station.inspect(png(GOOD), "a.png")
        assert until(lambda: listener.heard["line/result"]) == [piece]


def certify(name):
    files = f"{name}.key", f"{name}.crt"
    names = f"subjectAltName=IP:127.0.0.1,URI:urn:{name}"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext {names}"
    command = [program("openssl"), *request.split(), "-keyout", files[0], "-out", files[1]]
    subprocess.run(command, check=True, capture_output=True)


def test_mqtt_logs_in_over_tls_and_trusts_no_unknown_broker(start, workplace, monkeypatch):
    certify("broker")
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", "users", "station", "secret"], check=True)
    more = "password_file users\ncertfile broker.crt\nkeyfile broker.key"
    text = f"[mqtt]\nurl = 'mqtts://127.0.0.1:{(port := free_port())}'\ntopic = 'line'\ntriggers = false\n"
    monkeypatch.setenv("PARTSIGHT_MQTT_USER", "station")
    with mosquitto(workplace, port, more):
        for password, trust, warning in (("wrong", True, "refuses"), ("secret", False, "not trusted")):
            monkeypatch.setenv("PARTSIGHT_MQTT_PASSWORD", password)
            station = start(text + "ca_file = 'broker.crt'" * trust)
            assert warning in until(lambda: station.health().warnings)[0]  # noqa: B023
        start(text + "ca_file = 'broker.crt'")
        client, heard = paho.Client(paho.CallbackAPIVersion.VERSION2), []
        client.tls_set("broker.crt")
        client.username_pw_set("station", "secret")
        client.on_message = lambda _, __, message: heard.append(json.loads(message.payload)["online"])
        client.connect("127.0.0.1", port)
        client.subscribe("line/status")
        until(lambda: client.loop(0.1) or any(heard))
        assert any(heard)


@pytest.mark.parametrize(
    "payload", [b"", b"7", b"[" * 5000, b"\xff", b'{"trigger": true}', b'{"job": 1, "trigger": -1}']
)
def test_an_mqtt_trigger_without_a_number_cannot_be_answered(payload):
    assert read_trigger(payload) is None


@pytest.mark.parametrize("job", ["", '"job": "1", ', '"job": 1e99, '])
def test_an_mqtt_trigger_without_a_job_is_a_fault(job):
    request, fault = read_trigger(f'{{{job}"trigger": 7}}'.encode())
    assert (request, "no job" in fault) == (Request(0, 7), True)


def test_opcua_carries_the_handshake_to_those_who_log_in_encrypted(start, workplace, monkeypatch):
    certify("station")
    monkeypatch.setenv("PARTSIGHT_OPCUA_USER", "plc")
    monkeypatch.setenv("PARTSIGHT_OPCUA_PASSWORD", "secret")
    station = start(CAMERA + "[opcua]\nport = 0\ncertificate = 'station.crt'\nkey = 'station.key'")

    async def client(password, encrypted=True):
        client = Client(station.addresses["opcua"], timeout=30)
        if encrypted:
            await client.set_security_string("Basic256Sha256,SignAndEncrypt,plc.der,plc.pem")
        if password:
            client.set_user("plc")
            client.set_password(password)
        return client

    async def plc():
        files, uri = (
            (workplace / "plc.pem", workplace / "plc.der"),
            Client("opc.tcp://127.0.0.1").application_uri,
        )
        await setup_self_signed_certificate(*files, uri, "127.0.0.1", [ExtendedKeyUsageOID.CLIENT_AUTH], {})
        for login in (("wrong",), (None,), ("secret", False)):
            with pytest.raises(ua.UaError):
                await (await client(*login)).connect()
        async with await client("secret") as plc:
            names = "Job Trigger Verdict Ready AnsweredTrigger AnsweredJob Cause".split()  # noqa: SIM905
            job, trigger, *answer = [plc.get_node(ua.NodeId.from_string(f"ns=2;s={name}")) for name in names]
            with pytest.raises(ua.UaError):
                await answer[0].write_value(PASS, ua.VariantType.UInt16)
            for number, wanted in (1, [FAIL, 1, 1, 1, 2]), (2, [PASS, 1, 2, 2, 0]):
                word = ua.DataValue(ua.Variant(number, ua.VariantType.UInt16))
                await plc.write_data_values([trigger, job], [word, word])
                assert await plc.read_values(answer[:2]) == [0, 0]
                expose(STRAY_BOLT)
                recorded(station, number)
                async with asyncio.timeout(30):
                    while not (values := await plc.read_values(answer))[0]:
                        await asyncio.sleep(0.01)
                assert values == wanted

    asyncio.run(plc())


def test_opcua_opens_to_no_other_machine_without_a_login_and_a_certificate(start, monkeypatch):
    monkeypatch.setattr("partsight.station.links.opcua.Server", None)  # so that a fault here binds nothing
    with pytest.raises(PartsightError, match="lets other machines in"):
        start(CAMERA + "[opcua]\nhost = '0.0.0.0'")

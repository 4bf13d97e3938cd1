"""The handshake through an MQTT broker: TOPIC/trigger in, TOPIC/result and TOPIC/status out."""

import json
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeGuard
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from partsight.errors import PartsightError
from partsight.station.handshake import BEAT_SECONDS, Handshake, Request
from partsight.station.settings import Mqtt, login_for
from partsight.station.station import Station

logger = logging.getLogger(__name__)
OFFLINE = json.dumps({"online": False, "ready": 0})
KEEP_ALIVE_SECONDS = 5  # the broker sends the last will after one and a half of these
MOST_QUEUED = 10_000  # results that wait for a lost broker
MOST_NUMBER = 2**32 - 1


def read_trigger(payload: bytes | bytearray) -> tuple[Request, str | None] | None:
    """The request and what is wrong with it; or None, if it has no number that could be answered."""
    try:
        fields = json.loads(payload[:1000])
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict) or not _is_number(number := fields.get("trigger")):
        return None
    if not _is_number(job := fields.get("job")):
        return Request(0, number), 'The trigger names no job. Send {"job": 1, "trigger": 7}.'
    unknown = fields.keys() - set(Request._fields)
    return Request(job, number), f"The trigger has an unknown key, {min(unknown)!r}." if unknown else None


def _is_number(value: Any) -> TypeGuard[int]:
    return type(value) is int and 0 <= value <= MOST_NUMBER


@contextmanager
def mqtt_client(station: Station, handshake: Handshake | None, settings: Mqtt) -> Iterator[str]:
    link = _Link(station, handshake, settings)
    with station.subscribe(link.changed.set):
        link.start()
        try:
            yield f"{settings.url.rstrip('/')}/{settings.topic}"
        finally:
            link.stop()


class _Link:
    def __init__(self, station: Station, handshake: Handshake | None, settings: Mqtt) -> None:
        self.station, self.handshake, self.settings = station, handshake, settings
        self.changed, self.stopped, self.online = threading.Event(), False, False
        self.reporter, self.writing = threading.Thread(target=self._report, daemon=True), threading.Lock()
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.will_set(f"{settings.topic}/status", OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(1, 2)
        client.max_queued_messages_set(MOST_QUEUED)
        if login := login_for("mqtt"):
            client.username_pw_set(*login)
        if settings.url.startswith("mqtts:"):
            client.tls_set_context(_tls(settings))
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_socket_open = self._received, _send_at_once
        client.on_connect_fail = lambda *_: self._lost("cannot be reached, or its certificate is not trusted")
        client.on_disconnect = lambda *_: self._lost("was lost") if self.online else None

    def start(self) -> None:
        if self.handshake:
            self.handshake.on_answer.append(self._publish)
            if self.handshake.last_answer:  # to a trigger that the last run left unanswered
                self._publish(self.handshake.last_answer)
        else:
            self.station.on_piece.append(self._publish)
        url = urlsplit(self.settings.url)
        port = url.port or (8883 if url.scheme == "mqtts" else 1883)
        self.client.connect_async(url.hostname or "", port, KEEP_ALIVE_SECONDS)
        self.client.loop_start()
        self.reporter.start()

    def stop(self) -> None:
        self.stopped = True
        self.changed.set()
        self.reporter.join()
        goodbye = self.client.publish(f"{self.settings.topic}/status", OFFLINE, qos=1, retain=True)
        if not goodbye.rc:
            goodbye.wait_for_publish(2)
        self.online = False
        self.client.disconnect()
        self.client.loop_stop()

    def _connected(self, client: Client, _: object, flags: object, outcome: Any, *rest: object) -> None:
        if outcome.is_failure:
            self._lost(f"refuses the station ({outcome}). Check PARTSIGHT_MQTT_USER and _PASSWORD")
        elif self.handshake and self.settings.triggers:
            client.subscribe(f"{self.settings.topic}/trigger", qos=1)
        else:
            self._stands()

    def _subscribed(self, client: Client, _: object, number: int, outcomes: Any, *rest: object) -> None:
        if outcomes[0].is_failure:
            self._lost(f"does not let the station read {self.settings.topic}/trigger")
        else:
            self._stands()

    def _stands(self) -> None:
        self.online = True
        self.station.monitor.report("MQTT broker", None)
        self.changed.set()

    def _lost(self, how: str) -> None:
        self.online = False
        self.station.monitor.report("MQTT broker", f"The MQTT broker {self.settings.url} {how}.")

    def _received(self, client: Client, _: object, message: MQTTMessage) -> None:
        if message.retain or not self.handshake:  # a retained trigger is about a piece that has long gone
            return
        if trigger := read_trigger(message.payload):
            with self.writing:
                self.handshake.write("mqtt", trigger[0], fault=trigger[1])
        else:
            logger.warning('A trigger has no number, so it has no answer. Send {"job": 1, "trigger": 7}.')

    def _publish(self, record: Any) -> None:
        self.client.publish(f"{self.settings.topic}/result", json.dumps(record), qos=1)

    def _report(self) -> None:
        published = None
        while not self.stopped:
            self.changed.wait(BEAT_SECONDS / 5)
            self.changed.clear()
            status = self._status() if self.online else None
            if status and status != published:
                self.client.publish(f"{self.settings.topic}/status", json.dumps(status), retain=True)
            published = status

    def _status(self) -> dict[str, Any]:
        if not self.handshake:
            return {"online": True, "ready": int(self.station.health().ok)}
        with self.writing:  # a PLC fires the camera when `ready` falls, which must not be too soon
            return {"online": True, **self.handshake.status("mqtt")._asdict()}


def _send_at_once(client: Client, _: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _tls(settings: Mqtt) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.certificate:
            context.load_cert_chain(settings.certificate, settings.key)
    except OSError as error:
        raise PartsightError(
            f"[mqtt] ca_file, certificate or key cannot be used ({error}). Give PEM."
        ) from error
    return context

"""A controller for each link of a station. All connect to loopback.

Each has `trigger(job, number)`, and `read()` for Ready, the answered trigger, its verdict and its job.
"""

import ctypes
import ctypes.util
import json
import socket

from asyncua import sync, ua
from paho.mqtt import client as paho

from benchmarks.common.script import Missing

Registers = tuple[int, int, int, int]


class Modbus:
    """libmodbus, the C library under mbpoll, which shares no code with the station's pymodbus."""

    def __init__(self, port: int) -> None:
        if not (name := ctypes.util.find_library("modbus")):
            raise Missing("libmodbus is not installed. It comes with the system's package mbpoll.")
        self.library = ctypes.CDLL(name)
        self.library.modbus_new_tcp.restype = ctypes.c_void_p
        self.context = ctypes.c_void_p(self.library.modbus_new_tcp(b"127.0.0.1", port))
        self.library.modbus_set_response_timeout(self.context, 10, 0)
        self._call("connect")

    def trigger(self, job: int, number: int) -> None:
        self._call("write_registers", 0, 2, (ctypes.c_uint16 * 2)(job, number))

    def read(self) -> Registers:
        self._call("read_input_registers", 0, 6, values := (ctypes.c_uint16 * 6)())
        return values[0], values[2], values[3], values[4]

    def close(self) -> None:
        self.library.modbus_close(self.context)
        self.library.modbus_free(self.context)

    def _call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"modbus_{name}")(self.context, *arguments) < 0:
            raise ConnectionError(name)


class OpcUa:
    def __init__(self, port: int) -> None:
        self.client = sync.Client(f"opc.tcp://127.0.0.1:{port}", timeout=10)
        self.client.connect()
        names = "Job", "Trigger", "Ready", "AnsweredTrigger", "Verdict", "AnsweredJob"
        self.nodes = [self.client.get_node(ua.NodeId.from_string(f"ns=2;s={name}")) for name in names]

    def trigger(self, job: int, number: int) -> None:
        words = [ua.DataValue(ua.Variant(n, ua.VariantType.UInt16)) for n in (job, number)]
        self.client.write_data_values(self.nodes[:2], words)

    def read(self) -> Registers:
        return tuple(self.client.read_values(self.nodes[2:]))

    def close(self) -> None:
        self.client.disconnect()


class Mqtt:
    """The verdict is taken from TOPIC/result, and only Ready from TOPIC/status."""

    def __init__(self, port: int) -> None:
        self.heard = {"line/status": {}, "line/result": {}}
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self.heard.update(
            {message.topic: json.loads(message.payload)}
        )
        self.client.connect("127.0.0.1", port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.subscribe([(topic, 1) for topic in self.heard])
        self.client.loop_start()

    def trigger(self, job: int, number: int) -> None:
        self.client.publish("line/trigger", json.dumps({"job": job, "trigger": number}), qos=1)

    def read(self) -> Registers:
        status, result = self.heard["line/status"], self.heard["line/result"]
        verdict = {"pass": 1, "fail": 2, "uninspected": 3}.get(result.get("verdict"), 0)
        return status.get("ready", 0), result.get("trigger", 0), verdict, result.get("job", 0)

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()

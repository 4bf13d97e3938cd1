"""A station in a process of its own, with the tests' tiny model, and the controller that drives it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.common.processes import command_line
from benchmarks.common.script import workplace
from benchmarks.station import plcs
from tests.inspection.pieces import RULES
from tests.runtime.fake_model import write_fake_model
from tests.station.lines import BOLTED, TWO_JOBS, free_port, mosquitto, until

PLCS = {"modbus": plcs.Modbus, "mqtt": plcs.Mqtt, "opcua": plcs.OpcUa, "genicam": plcs.Modbus}


class Rig:
    """`partsight serve station.toml` in the working folder, and its controller."""

    def __init__(self, link: str, port: int) -> None:
        self.link, self.port = link, port
        self.plc: Any = None
        self.start()

    def start(self) -> None:
        command = command_line("serve", "station.toml", "--port", 0)
        with Path("messages.txt").open("w") as messages:
            self.process = subprocess.Popen(command, stderr=messages)
        try:
            until(lambda: "Serving on" in Path("messages.txt").read_text(), 120)
            self.plc = self.plc or (self.link and PLCS[self.link](self.port))
        except BaseException:
            self.process.kill()
            print(Path("messages.txt").read_text(), file=sys.stderr)
            raise

    def reconnect(self) -> None:
        self.plc.close()
        self.plc = PLCS[self.link](self.port)

    def restart(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.link != "mqtt":  # whose controller is connected to the broker
            self.close()
        self.start()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(Exception):
            self.plc.close()
        self.plc = None

    def trigger(self, job: int, number: int) -> None:
        until(lambda: self.plc.read()[0])
        self.plc.trigger(job, number)
        if self.link == "mqtt":  # a broker's acknowledgement is not the station's
            until(lambda: not self.plc.read()[0])

    def answer(self, number: int) -> tuple[int, int]:
        return until(lambda: (read := self.plc.read())[1] == number and read[2] and read[2:])


@contextmanager
def running_rig(link: str, top: str = "", jobs: str = TWO_JOBS, rules: str = RULES) -> Iterator[Rig]:
    with ExitStack() as stack:
        stack.enter_context(chdir(folder := stack.enter_context(workplace())))
        write_fake_model(Path("m"))
        Path("camera").mkdir()
        Path("rules.toml").write_text(rules)
        Path("bolted.toml").write_text(BOLTED)
        port, source = free_port(), "camera"
        section = f"[{link}]\nport = {port}" if link else ""
        if link == "mqtt":
            stack.enter_context(mosquitto(folder, port))
            section = f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\ntopic = 'line'"
        if link == "genicam":
            import genicam

            source, simulator = "genicam:SN_InterfaceA_0", Path(genicam.__file__).with_name("TLSimu.cti")
            section = f"[modbus]\nport = {port}\n[genicam]\nproducer = '{simulator}'\n"
            section += "features = { Width = 160, Height = 96 }"
        Path("station.toml").write_text(f"source = '{source}'\n{top}\n{jobs}\n{section}")
        yield stack.enter_context(closing(Rig(link, port)))

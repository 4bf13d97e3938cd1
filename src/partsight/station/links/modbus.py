"""The handshake as a Modbus TCP server: two holding registers in, six input registers out."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from partsight.errors import PartsightError
from partsight.station.handshake import WORD, Handshake, Request, Status
from partsight.station.links.loop import address_of
from partsight.station.settings import Modbus

READ_INPUT_REGISTERS = 4
ON_BITS = (1, 2, 5, 15)
ANY_UNIT = 0


@asynccontextmanager
async def modbus_server(handshake: Handshake, settings: Modbus) -> AsyncIterator[str]:
    writing = asyncio.Lock()

    async def access(
        function: int, start: int, address: int, count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        if function in ON_BITS:
            return ExcCodes.ILLEGAL_FUNCTION
        if function == READ_INPUT_REGISTERS:
            registers[: len(Status._fields)] = [value % WORD for value in handshake.status("modbus")]
        elif values is None:
            registers[: len(Request._fields)] = handshake.request("modbus")
        else:
            async with writing:
                written = list(handshake.request("modbus"))
                written[address : address + count] = values
                await asyncio.to_thread(handshake.write, "modbus", Request(*written))
        return None

    bits, holding, inputs = (
        [SimData(0, values=False, datatype=DataType.BITS)],
        [SimData(0, count=len(Request._fields), datatype=DataType.REGISTERS)],
        [SimData(0, count=len(Status._fields), datatype=DataType.REGISTERS)],
    )
    server = _Server(SimDevice(ANY_UNIT, (bits, bits, holding, inputs), action=access), settings)
    if not await server.listen():
        raise PartsightError(
            f"Modbus cannot listen on {settings.host}, port {settings.port}. Choose another under [modbus]."
        )
    try:
        yield address_of("modbus", *server.transport.sockets[0].getsockname()[:2])  # type: ignore[attr-defined]
    finally:
        await server.shutdown()


class _Server(ModbusTcpServer):
    def __init__(self, device: SimDevice, settings: Modbus) -> None:
        super().__init__(device, address=(settings.host, settings.port))
        self.clients = settings.clients

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    server: _Server

    def connection_made(self, transport: Any) -> None:
        peer, clients = transport.get_extra_info("peername"), self.server.clients
        if not peer or (clients and not any(ipaddress.ip_address(peer[0]) in each for each in clients)):
            transport.abort()
            return
        # A PLC that loses power never says goodbye, and its connections would fill the server in the end.
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        super().connection_made(transport)

"""The handshake as an OPC UA server, with a variable for each register."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.user_managers import UserManager
from cryptography import x509

from partsight.errors import PartsightError
from partsight.station.handshake import WORD, Handshake, Request, Status
from partsight.station.links.loop import address_of
from partsight.station.settings import OpcUa, is_loopback, login_for

NAMESPACE = "urn:partsight:station"
WRITTEN = ("Job", "Trigger")
READ = dict(
    zip(
        Status._fields,
        ("Ready", "Heartbeat", "AnsweredTrigger", "Verdict", "AnsweredJob", "Cause"),
        strict=True,
    )
)
ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
REFRESH_SECONDS = 0.05  # for what changes with time alone: Ready and Heartbeat


@asynccontextmanager
async def opcua_server(handshake: Handshake, settings: OpcUa) -> AsyncIterator[str]:
    server = await _configured(settings)
    variables = await _Variables(server, handshake).add()
    try:
        await server.start()
    except OSError as error:
        raise PartsightError(
            f"OPC UA cannot listen on {settings.host}, port {settings.port}. Choose another under [opcua]."
        ) from error
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    async def keep_up() -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(REFRESH_SECONDS):
                    await changed.wait()
            changed.clear()
            await variables.show()

    def wake() -> None:
        loop.call_soon_threadsafe(changed.set)

    task = asyncio.create_task(keep_up())
    try:
        with handshake.station.subscribe(wake):
            assert server.bserver
            assert server.bserver.port
            yield address_of("opc.tcp", settings.host, server.bserver.port)
    finally:
        task.cancel()
        await server.stop()


class _Variables:
    def __init__(self, server: Server, handshake: Handshake) -> None:
        self.server, self.handshake = server, handshake
        self.nodes: dict[str, Any] = {}
        self.shown = Status()
        self.showing, self.writing = asyncio.Lock(), asyncio.Lock()

    async def add(self) -> "_Variables":
        space = await self.server.register_namespace(NAMESPACE)

        def named(name: str) -> tuple[ua.NodeId, ua.QualifiedName]:
            return ua.NodeId.from_string(f"ns={space};s={name}"), ua.QualifiedName(name, space)

        parent = await self.server.nodes.objects.add_object_with_id(*named("Station"))
        values = dict(zip(WRITTEN, self.handshake.request("opcua"), strict=True))
        for name in (*WRITTEN, *READ.values()):
            value = ua.Variant(values.get(name, 0), ua.VariantType.UInt16)
            self.nodes[name] = await parent.add_variable_with_id(*named(name), value)
            await self.nodes[name].set_writable(name in WRITTEN)
        self.server.subscribe_server_callback(CallbackType.PostWrite, self._after_write)
        await self.show()
        return self

    async def show(self) -> None:
        """A subscriber hears of one variable at a time, so a verdict comes last and goes first."""
        async with self.showing:
            status = self.handshake.status("opcua")
            if status.trigger != self.shown.trigger or not status.verdict:
                await self._set("verdict", 0)
            for name in ("trigger", "job", "cause", "verdict", "ready", "heartbeat"):
                await self._set(name, getattr(status, name))

    async def _set(self, name: str, value: int) -> None:
        if value != getattr(self.shown, name):
            self.shown = self.shown._replace(**{name: value})
            data = ua.DataValue(ua.Variant(value % WORD, ua.VariantType.UInt16))
            await self.server.write_attribute_value(self.nodes[READ[name]].nodeid, data)

    async def _after_write(self, event: Any, _: object) -> None:
        if event.is_external:
            async with self.writing:
                values = [self.server.read_attribute_value(self.nodes[name].nodeid) for name in WRITTEN]
                numbers = [data.Value.Value if data.Value else None for data in values]
                request = Request(*(number if type(number) is int else 0 for number in numbers))
                await asyncio.to_thread(self.handshake.write, "opcua", request)
            await self.show()  # before the write is confirmed


class _Users(UserManager):
    def __init__(self, login: tuple[str, str] | None) -> None:
        self.login = login

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        given = repr((username, password)).encode()
        known = not self.login or secrets.compare_digest(given, repr(self.login).encode())
        return User(role=UserRole.User) if known else None


async def _configured(settings: OpcUa) -> Server:
    login = login_for("opcua")
    if not is_loopback(settings.host) and not (login and settings.certificate):
        raise PartsightError(
            f"[opcua] host {settings.host!r} lets other machines in, so it needs a certificate and key, and "
            "PARTSIGHT_OPCUA_USER and PARTSIGHT_OPCUA_PASSWORD."
        )
    server = Server(user_manager=_Users(login))
    await server.init()
    server.set_endpoint(address_of("opc.tcp", settings.host, settings.port))
    server.set_server_name("Partsight")
    server.set_identity_tokens([ua.UserNameIdentityToken if login else ua.AnonymousIdentityToken])
    server.set_security_policy(ENCRYPTED if settings.certificate else [ua.SecurityPolicyType.NoSecurity])
    if settings.certificate and settings.key:
        await _certify(server, settings.certificate, settings.key)
    return server


async def _certify(server: Server, certificate: Path, key: Path) -> None:
    try:
        await server.load_certificate(certificate, format=_format_of(certificate))
        await server.load_private_key(key, format=_format_of(key))
        assert server.iserver.certificate
        names = server.iserver.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        # Clients refuse a server whose URI is not its certificate's.
        await server.set_application_uri(names.value.get_values_for_type(x509.UniformResourceIdentifier)[0])
    except (OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise PartsightError(
            f"{certificate} or its key cannot be used ({error}). OPC UA needs a certificate with a URI among "
            "its alternative names, and a key without a password."
        ) from error


def _format_of(file: Path) -> str:
    return "pem" if b"-----BEGIN" in file.read_bytes() else "der"

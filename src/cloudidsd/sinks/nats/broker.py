"""A connection to NATS, for callers that do not use asyncio."""

import asyncio
import base64
import random
import re
import ssl
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cloudidsd.sinks.base import SinkError, describe
from cloudidsd.sinks.settings import NatsSettings
from cloudidsd.views.text import printable

try:
    import nats.errors
    import nats.js.errors
    from nats.aio.client import Client
except ImportError:
    raise SinkError("a fleet needs the extra `fleet`: pip install 'cloudidsd[fleet]'") from None

__all__ = ["Broker", "Client"]

Result = TypeVar("Result")

_CLOSING_SECONDS = 1.0
_SEED = re.compile(r"^SU[A-Z2-7]{56}$", re.M)
_SEED_PADDING, _SEED_KEY = "=" * 6, slice(2, -2)  # an Ed25519 key, between a prefix and a checksum
_TOKEN = re.compile(r"^eyJ[\w-]+\.[\w-]+\.[\w-]+$", re.M)
_LONGEST_CREDENTIALS = 1 << 16


class Broker:
    """Connects on demand, and anew after any fault. It answers the server's pings only during calls."""

    def __init__(self, settings: NatsSettings, inbox: str = "_INBOX") -> None:
        """Raises SinkError if a file of the settings cannot be used."""
        self._settings, self._inbox = settings, inbox
        _security(settings)
        self._loop = asyncio.new_event_loop()
        self._clients: list[Client] = []
        self._lock = threading.Lock()
        self._latest_fault: Exception | None = None
        self.close = weakref.finalize(self, _close, self._loop, self._clients)

    @property
    def connected(self) -> bool:
        return bool(self._clients)

    def call(self, action: Callable[[Client], Awaitable[Result]], seconds: float) -> Result:
        """Raises SinkError, with words that hold no secret."""
        with self._lock:
            self._latest_fault = None
            try:
                return self._loop.run_until_complete(asyncio.wait_for(self._call(action), seconds))
            except Exception as error:
                # A refused subject or a lost connection is told aside, and the caller only sees a timeout.
                is_vague = isinstance(error, TimeoutError | nats.errors.NoServersError)
                reason = _describe(self._latest_fault if is_vague and self._latest_fault else error)
                self._loop.run_until_complete(_hang_up(self._clients))
                raise SinkError(reason) from None

    async def _call(self, action: Callable[[Client], Awaitable[Result]]) -> Result:
        if not self._clients:
            await self._connect()
        return await action(self._clients[0])

    async def _connect(self) -> None:
        myself = weakref.proxy(self)  # a client that held this object would keep it from being finalized

        async def note(error: Exception) -> None:
            with suppress(ReferenceError):
                myself._latest_fault = error

        servers = self._settings.servers()
        random.shuffle(servers)
        self._clients.append(client := Client())
        await client.connect(
            servers,
            name="cloudidsd",
            error_cb=note,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            inbox_prefix=self._inbox,
            **_security(self._settings),  # read each time, so that renewed files are taken up
        )


async def _hang_up(clients: list[Client]) -> None:
    while clients:
        with suppress(Exception):
            await asyncio.wait_for(clients.pop().close(), _CLOSING_SECONDS)
    left_over = asyncio.all_tasks() - {asyncio.current_task()}
    for task in left_over:
        task.cancel()
    if left_over:
        await asyncio.wait(left_over, timeout=_CLOSING_SECONDS)


def _close(loop: asyncio.AbstractEventLoop, clients: list[Client]) -> None:
    def close() -> None:
        if not loop.is_running():  # at exit, a call may still be under way
            loop.run_until_complete(_hang_up(clients))
            loop.close()

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        close()
    else:  # the garbage collector came by inside another connection's call, and loops do not nest
        threading.Thread(target=close, daemon=True).start()


def _security(settings: NatsSettings) -> dict[str, Any]:
    options: dict[str, Any] = {key: getattr(settings, key) or None for key in ("user", "password", "token")}
    key = "ca"
    try:
        if settings.uses_tls():
            options["tls"] = ssl.create_default_context(cafile=settings.ca or None)
            # Python 3.13 sets this, and then refuses an authority that a plain `openssl req -x509` made.
            options["tls"].verify_flags &= ~ssl.VERIFY_X509_STRICT
            key = "certificate` or `key"
            if settings.certificate:
                options["tls"].load_cert_chain(settings.certificate, settings.key or None, password="")
        key = "credentials"
        if settings.credentials:
            with Path(settings.credentials).open(encoding="utf-8-sig", errors="replace") as file:
                options |= _credentials(file.read(_LONGEST_CREDENTIALS))
    except (ssl.SSLError, ValueError):
        raise SinkError(f"the file named by `{key}` holds something else, or is encrypted") from None
    except OSError as error:
        raise SinkError(f"cannot read the file named by `{key}`: {error.strerror}") from None
    return options


def _credentials(text: str) -> dict[str, Any]:
    """From a .creds file. The client's own reader needs a package that has no wheel."""
    from nacl.signing import SigningKey

    words = "\n".join(text.split())
    if not ((seed := _SEED.search(words)) and (token := _TOKEN.search(words))):
        raise ValueError
    key = SigningKey(base64.b32decode(seed[0] + _SEED_PADDING)[_SEED_KEY])
    return {
        "user_jwt_cb": lambda: token[0].encode(),
        "signature_cb": lambda nonce: base64.b64encode(key.sign(nonce.encode()).signature),
    }


def _describe(error: Exception) -> str:
    if isinstance(error, nats.js.errors.NoStreamResponseError):
        return "the broker has no stream for cloudidsd; start `cloudidsd collect`, which makes it"
    if isinstance(error, nats.js.errors.APIError):
        return printable(f"JetStream: {error.description or 'not enabled or not ready on this broker'}")
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the broker's certificate is not trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason}"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    if isinstance(error, nats.errors.Error) and not isinstance(error, TimeoutError):
        return printable(str(error).removeprefix("nats: ").strip("'"))
    return describe(error)

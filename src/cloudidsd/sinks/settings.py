"""The `[alerts]` table of the configuration. No message from here repeats a URL: URLs hold secrets."""

import socket
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

import msgspec

from cloudidsd.incidents.incident import Priority

Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]


class BaseSinkSettings(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"
):
    priority: Priority = Priority.HIGH
    """The least priority that the sink is told of at once."""
    digest: bool = False
    """Whether incidents below that priority make one message a day."""
    timeout: Annotated[float, msgspec.Meta(gt=0, le=600)] = 10.0
    enabled: bool = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}(priority={self.priority.value!r}, ...)"


class _UrlSettings(BaseSinkSettings, frozen=True, kw_only=True):
    schemes: ClassVar[tuple[str, ...]] = ("http", "https")
    url: str

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            place = parts.path if parts.scheme == "unix" else parts.hostname and parts.port != 0
        except ValueError:
            raise ValueError("`url` has a malformed host or port") from None
        if parts.scheme not in self.schemes or not place:
            raise ValueError(
                f"`url` must be a whole address that starts with {':// or '.join(self.schemes)}://"
            )
        if not (self.url.isascii() and self.url.isprintable()) or " " in self.url:
            raise ValueError("`url` holds a space or a special character; percent-encode it")


class JournalSettings(BaseSinkSettings, frozen=True, kw_only=True, tag="journal"):
    priority: Priority = Priority.LOW


class SyslogSettings(_UrlSettings, frozen=True, kw_only=True, tag="syslog"):
    schemes: ClassVar[tuple[str, ...]] = ("unix", "udp", "tcp")
    url: str = "unix:///dev/log"
    priority: Priority = Priority.LOW


class WebhookSettings(_UrlSettings, frozen=True, kw_only=True, tag="webhook"):
    digest: bool = True
    token: str = ""
    """Sent as a bearer token."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("`token` must be printable ASCII")


class AlertmanagerSettings(_UrlSettings, frozen=True, kw_only=True, tag="alertmanager"):
    pass


class NotifySettings(BaseSinkSettings, frozen=True, kw_only=True, tag="notify"):
    url: str
    """In Apprise's notation."""
    digest: bool = True

    def __post_init__(self) -> None:
        if "://" not in self.url:
            raise ValueError("`url` must be an Apprise URL, such as slack://... or mailtos://...")


class NatsSettings(BaseSinkSettings, frozen=True, kw_only=True, tag="nats"):
    """A fleet's broker. `credentials`, `ca`, `certificate` and `key` name files."""

    priority: Priority = Priority.LOW
    url: str = "nats://127.0.0.1:4222"
    """Several of one cluster, with commas."""
    user: str = ""
    password: str = ""
    token: str = ""
    credentials: str = ""
    ca: str = ""
    certificate: str = ""
    key: str = ""
    report_seconds: Annotated[float, msgspec.Meta(ge=1, le=60)] = 10.0
    settle_seconds: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 120.0
    """How long a source has to come back, as a client would, before its failed tries are reported."""

    def __post_init__(self) -> None:
        try:
            servers = [(parts, parts.port) for parts in map(urlsplit, self.servers())]
        except ValueError:
            raise ValueError("`url` has a malformed host or port") from None
        if "@" in self.url:
            raise ValueError("`url` must hold no secret; use `user` and `password`, or `token`")
        if not all(
            parts.scheme in ("nats", "tls") and parts.hostname and port != 0 for parts, port in servers
        ):
            raise ValueError("`url` must be a whole address that starts with nats:// or tls://")
        is_local = all(parts.hostname in ("127.0.0.1", "::1", "localhost") for parts, _ in servers)
        if (self.password or self.token) and not (is_local or self.uses_tls()):
            raise ValueError("the password or token would cross the network in clear; use a tls:// address")
        if self.key and not self.certificate:
            raise ValueError("`key` needs its `certificate`")
        if self.digest:
            raise ValueError("a fleet takes incidents, and no `digest`")

    def servers(self) -> list[str]:
        return [server.strip() for server in self.url.split(",")]

    def uses_tls(self) -> bool:
        return bool(self.ca or self.certificate) or "tls://" in self.url.lower()


SinkSettings = (
    JournalSettings | SyslogSettings | WebhookSettings | AlertmanagerSettings | NotifySettings | NatsSettings
)


class AlertSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sensor: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_.:-]{0,253}\Z")] = ""
    """This machine's name in alerts. Empty means its host name."""
    digest_hour: Annotated[int, msgspec.Meta(ge=0, le=23)] = 8
    """In UTC."""
    sinks: dict[Name, SinkSettings] = {}

    def sensor_name(self) -> str:
        return self.sensor or socket.gethostname()

    def active_sinks(self) -> dict[str, SinkSettings]:
        """The enabled sinks. The journal is among them unless the configuration speaks of it."""
        mentioned = any(isinstance(sink, JournalSettings) for sink in self.sinks.values())
        sinks = ({} if mentioned else {"journal": JournalSettings()}) | self.sinks
        return {name: sink for name, sink in sinks.items() if sink.enabled}

    def fleet_sinks(self) -> dict[str, NatsSettings]:
        return {name: sink for name, sink in self.active_sinks().items() if isinstance(sink, NatsSettings)}

"""Every key of the configuration. A new part of the daemon adds its table to `Config`."""

from collections.abc import Callable
from datetime import date, datetime, time
from ipaddress import ip_network
from typing import Annotated, Any, TypeVar

import msgspec

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import KINDS, MINIMUMS
from cloudidsd.errors import InputError
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.host.logs.settings import LogSettings
from cloudidsd.incidents.site import PRIVATE, PRIVATE_NETWORKS, Site, Suppression, parse_networks
from cloudidsd.metrics.address import parse_address
from cloudidsd.response.settings import ResponseSettings
from cloudidsd.sinks.settings import AlertSettings, Name, WebhookSettings
from cloudidsd.storage.settings import StorageSettings
from cloudidsd.units import SECOND

DEFAULT_METRICS = "127.0.0.1:9464"
METRICS_OFF = "off"
_Value = TypeVar("_Value")


def _parsed(key: str, parse: Callable[[Any], _Value], given: Any) -> _Value:
    """msgspec adds the table's name to a ValueError, but not the key's."""
    try:
        return parse(given)
    except (InputError, ValueError) as error:
        raise ValueError(f"`{key}`: {error}") from None


def _one_network(text: str | None) -> Network | None:
    """Strict, so that 10.0.0.5/24 does not silence more than was meant."""
    return None if text is None else ip_network(text.strip())


class CaptureSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    interfaces: tuple[str, ...] = ()
    filter: str = ""
    promiscuous: bool = False
    buffer_megabytes: Annotated[int, msgspec.Meta(ge=1, le=2047)] = 16
    max_connections: Annotated[int, msgspec.Meta(ge=1024, le=1 << 24)] = 262_144


class SiteSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    home_networks: tuple[str, ...] = ()
    proxies: tuple[str, ...] = ()
    tunnel_sources: tuple[str, ...] = tuple(map(str, PRIVATE_NETWORKS))
    owners: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.site((), ())

    def site(self, own_addresses: tuple[Network, ...], suppressions: tuple[Suppression, ...]) -> Site:
        return Site(
            home_networks=_parsed("home_networks", parse_networks, self.home_networks) or own_addresses,
            proxies=_parsed("proxies", parse_networks, self.proxies),
            tunnel_sources=_parsed("tunnel_sources", parse_networks, self.tunnel_sources),
            suppressions=suppressions,
            neighbours=() if self.home_networks else PRIVATE,
        )


class SuppressSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    attacker: str | None = None
    target: str | None = None
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] | None = None
    kind: str | None = None
    until: Any = None
    """A TOML date, or date and time; msgspec has no type for either of the two."""

    def __post_init__(self) -> None:
        if (self.attacker, self.target, self.port, self.kind) == (None,) * 4:
            raise ValueError("this would silence everything; set `attacker`, `target`, `port` or `kind`")
        if self.kind not in (None, *KINDS):
            raise ValueError(f"`kind`: {self.kind!r} is none of {', '.join(KINDS)}")
        if not isinstance(self.until, date | None):
            raise ValueError(
                "`until` takes a date such as 2030-01-31 or 2030-01-31T18:00:00Z, without quotes"
            )
        self.suppression()

    def suppression(self) -> Suppression:
        until = self.until
        if type(until) is date:
            until = datetime.combine(until, time())
        return Suppression(
            attacker=_parsed("attacker", _one_network, self.attacker),
            target=_parsed("target", _one_network, self.target),
            port=self.port,
            kind=self.kind,
            until=None if until is None else int(until.timestamp()) * SECOND,
        )


DetectionSettings = msgspec.defstruct(
    "DetectionSettings",
    [
        (each.key, Annotated[int, msgspec.Meta(ge=each.default, le=1_000_000_000)], each.default)
        for each in dict.fromkeys(MINIMUMS)
    ],
    frozen=True,
    forbid_unknown_fields=True,
)


class ProgramSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    enabled: bool = True


class MetricsSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    listen: str = DEFAULT_METRICS

    def __post_init__(self) -> None:
        if self.listen != METRICS_OFF:
            _parsed("listen", parse_address, self.listen)


class ListSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    path: str = ""
    url: str = ""
    refresh_hours: Annotated[float, msgspec.Meta(ge=1)] = 12.0

    def __post_init__(self) -> None:
        if bool(self.path) == bool(self.url):
            raise ValueError("set either `path` or `url`")
        if self.url:
            WebhookSettings(url=self.url)  # the same rules, and no message that repeats it

    def __repr__(self) -> str:
        return f"ListSettings(path={self.path!r}, ...)"


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: str = ""
    capture: CaptureSettings = CaptureSettings()
    site: SiteSettings = SiteSettings()
    detection: DetectionSettings = DetectionSettings()  # type: ignore[valid-type]
    logs: LogSettings = LogSettings()
    programs: ProgramSettings = ProgramSettings()
    suppress: tuple[SuppressSettings, ...] = ()
    lists: dict[Name, ListSettings] = {}
    metrics: MetricsSettings = MetricsSettings()
    storage: StorageSettings = StorageSettings()
    alerts: AlertSettings = msgspec.field(default_factory=AlertSettings)
    response: ResponseSettings = ResponseSettings()
    collect: CollectSettings = CollectSettings()

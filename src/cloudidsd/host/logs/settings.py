"""The configuration's [logs]."""

import msgspec

USUAL_FILES = (
    "/var/log/nginx/*access*.log",
    "/var/log/apache2/*access*.log",
    "/var/log/httpd/*access*log",
    "/var/log/caddy/*.log",
)
_LONGEST_SOCKET_PATH = 107


class LogSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    journal: bool = True
    files: tuple[str, ...] = USUAL_FILES
    socket: str = "/run/cloudidsd-logs/socket"

    def __post_init__(self) -> None:
        for key, path in (*(("files", each) for each in self.files), ("socket", self.socket)):
            if not path.startswith("/") or "\0" in path:
                raise ValueError(f"`{key}`: {path!r} is not an absolute path")
        if len(self.socket.encode()) > _LONGEST_SOCKET_PATH:
            raise ValueError(f"`socket`: its path may have at most {_LONGEST_SOCKET_PATH} bytes")

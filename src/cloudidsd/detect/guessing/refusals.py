"""What an incident knows of the logins that were seen."""

from cloudidsd.detect.guessing.attempt import Attempt
from cloudidsd.incidents import wording
from cloudidsd.protocols.exchanges import SERVICES

_SPELLING = {"telnet": "telnet", "redis": "Redis", "mysql": "MySQL", "postgresql": "PostgreSQL"}


class Refusals:
    def __init__(self) -> None:
        self.count = self.accounts = self.sources = self.connections = 0
        self.latest: Attempt | None = None
        self.break_in: Attempt | None = None

    def add(self, seen: Attempt) -> None:
        # A break-in may open the incident anew, when many later guessers have pushed the first one out.
        self.count += seen.all_failures if seen.is_grave and not self.latest else seen.failures
        self.accounts, self.sources = max(self.accounts, seen.accounts), max(self.sources, seen.sources)
        self.connections, self.latest = min(max(self.connections, seen.connections), self.count), seen
        if seen.is_grave and not (self.break_in and (self.break_in.user or not seen.user)):
            self.break_in = seen

    def sentence(self, who: str, where: str, duration: int) -> str:
        assert self.latest
        name = SERVICES[self.latest.service]
        service = f"{_SPELLING.get(name, name.upper())} (port {self.latest.port})"
        if not self.count:
            sessions = wording.counted(self.latest.unread_sessions, "short session")
            return f"{who} made {sessions} to {service} on {where}."
        accounts = f", trying {'at least ' * (self.accounts > 1)}{wording.counted(self.accounts, 'account')}"
        return (
            f"{who} failed {wording.counted(self.count, 'login')} to {service} on {where} "
            f"in {wording.span(duration)}{accounts if self.accounts else ''}."
        )

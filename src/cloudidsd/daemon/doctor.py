"""Checks what the daemon needs, and says how to mend what is missing. Changes nothing."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cloudidsd.capture.filters import compile_filter
from cloudidsd.capture.live import describe, present_coverage
from cloudidsd.capture.ring import compile_kernels, packet_socket
from cloudidsd.daemon.bundles import choose_bundle, tried_bundle
from cloudidsd.daemon.config import load_config
from cloudidsd.daemon.lists import path_of
from cloudidsd.daemon.reloads import last_answer
from cloudidsd.daemon.service import NAME, PROGRAMS_UNIT, is_installed, is_masked
from cloudidsd.daemon.settings import Config
from cloudidsd.errors import InputError
from cloudidsd.host.addresses import look_up_machine
from cloudidsd.host.helper import Helper
from cloudidsd.host.logs.following import describe_logs
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.relay import LOG_READER
from cloudidsd.host.programs.namer import NAMER, NAMER_SOCKET
from cloudidsd.lists.reading import read_list
from cloudidsd.pipeline import Pipeline
from cloudidsd.sinks.factory import check_sinks
from cloudidsd.storage.checks import check_storage
from cloudidsd.storage.layout import SERVICE_STATE, StateDirectory


@dataclass(frozen=True, slots=True)
class Result:
    subject: str
    passed: bool
    detail: str


def examine(read_config: Callable[[], Config], state: StateDirectory) -> Iterator[Result]:
    try:
        config = read_config()
        yield Result("configuration", True, "valid")
    except InputError as error:
        yield Result("configuration", False, f"{error} (the checks below use the defaults)")
        config = Config()
    yield _check("rights", _rights)
    yield _check("interface", lambda: _interfaces(config))
    if config.capture.filter:
        yield _check("filter", lambda: _filter(config))
    yield _check("bundle", lambda: _bundle(config, state))
    yield _check("disk", lambda: _disk(state))
    for name in config.lists:
        yield _check(f"list {name}", partial(_list, name, config, state))
    for name, problem in check_sinks(config.alerts).items():
        advice = f"{problem}; check the receiver, and the address under [alerts.sinks.{name}]"
        yield Result(f"sink {name}", problem is None, advice if problem else "reachable")
    if config.response.mode != "off":
        yield _check("response", lambda: _response(config))
    if is_installed() and shutil.which("systemctl"):
        yield _check("service", _service)
        if config.logs.journal or config.logs.files:
            yield _check("logs", lambda: _logs(config))
        if config.programs.enabled and not is_masked(PROGRAMS_UNIT):
            yield _check("programs", _programs)
    if (answer := last_answer(state)) and answer.refusal is not None:
        advice = "it goes on with its old configuration until you mend that and reload"
        yield Result("reload", False, f"the daemon refused its last reload: {answer.refusal}; {advice}")


def check_config(path: Path | None) -> Config:
    """Also tries what the keys name, as far as that is the same on every machine."""
    config = load_config(path)
    compile_filter(config.capture.filter)
    if config.model:
        tried_bundle(config.model)
    for name, settings in config.lists.items():
        if settings.path:
            read_list(Path(settings.path), name)
    return config


def rehearse() -> None:
    """Raises InputError if the service would not start, and compiles all that it will run."""
    config = check_config(None)
    present_coverage(config.capture.interfaces)
    Pipeline(choose_bundle(config.model, StateDirectory(SERVICE_STATE)).bundle, keep_evidence=True).warm_up()
    LogParser().warm_up()
    compile_kernels()


def _check(subject: str, check: Callable[[], str]) -> Result:
    try:
        return Result(subject, True, check())
    except InputError as error:
        return Result(subject, False, str(error))


def _rights() -> str:
    packet_socket().close()
    return "may capture"


def _interfaces(config: Config) -> str:
    try:
        coverage = present_coverage(config.capture.interfaces)
    except InputError as error:
        raise InputError(f"{error}; name one with -i or in capture.interfaces") from error
    for name, up in coverage.up.items():
        if not up:
            raise InputError(f"{name!r} is down; check its cable or peer, and `ip link set NAME up`")
    home = config.site.site(coverage.home, ()).home_networks
    where = ", ".join(map(str, home)) or "unknown, so set site.home_networks to give incidents a direction"
    return f"{describe(coverage)}; home is {where}"


def _filter(config: Config) -> str:
    compile_filter(config.capture.filter)
    return "compiles"


def _bundle(config: Config, state: StateDirectory) -> str:
    try:
        choice = choose_bundle(config.model, state)
    except InputError as error:
        raise InputError(f"{error}; correct or remove the setting `model`, or install again") from error
    if choice.refusal:
        raise InputError(f"{choice.refusal}; run `cloudidsd learn` again")
    return f"{choice.bundle.name!r} loads and runs"


def _list(name: str, config: Config, state: StateDirectory) -> str:
    path = path_of(name, settings := config.lists[name], state)
    if settings.url and not path.exists():
        raise InputError("has not been downloaded yet; the daemon's log says why")
    return f"{len(read_list(path, name)):,} entries"


def _disk(state: StateDirectory) -> str:
    if problems := check_storage(state):
        raise InputError("; ".join(problems))
    return f"{state.path} has room, and its databases are sound"


def _response(config: Config) -> str:
    from cloudidsd.response import firewall
    from cloudidsd.response.sessions import SshSessions

    look_up_machine()
    SshSessions(config.response).poll()
    if config.response.mode != "block":
        return "a dry run, which only logs"
    return f"may change the firewall; blocks in force: {len(firewall.read().blocks):,}"


def _service() -> str:
    if subprocess.run(["systemctl", "is-active", NAME], capture_output=True).returncode:
        raise InputError(f"not running; see `journalctl -u {NAME}`, then `systemctl restart {NAME}`")
    return "running"


def _logs(config: Config) -> str:
    _reach(LOG_READER, config.logs.socket)
    return f"follows {describe_logs(config.logs)}"


def _programs() -> str:
    _reach(NAMER, NAMER_SOCKET)
    return "processes and containers are named"


def _reach(helper: Helper, address: str) -> None:
    try:
        helper.connect(address).close()
    except InputError as error:
        raise InputError(f"{error}; see `journalctl -u {NAME}-{helper.command}`") from error

"""cloudidsd logs and cloudidsd programs: the processes that have rights which `run` lacks."""

from cloudidsd.cli.run import ConfigFile, prepare_process


def logs(config: ConfigFile = None) -> None:
    """Follow sshd's and the web servers' logs for `run`, which may not read them."""
    prepare_process()

    from cloudidsd.daemon.config import load_config
    from cloudidsd.daemon.notify import notify
    from cloudidsd.daemon.service import NAME
    from cloudidsd.host.logs.relay import serve

    serve(lambda: load_config(config).logs, NAME, lambda: notify("READY=1"))


def programs() -> None:
    """Name the processes and containers behind sockets for `run`, which may not see them."""
    prepare_process()

    from cloudidsd.daemon.notify import notify
    from cloudidsd.daemon.service import NAME
    from cloudidsd.host.programs.namer import serve

    serve(NAME, lambda: notify("READY=1"))

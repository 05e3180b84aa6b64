"""What joins the package to the system: the command, the units, the configuration and dpkg's scripts."""

from deploy.deb import runtime
from deploy.deb.layout import CHECKOUT, FILES, NAME, TREE, write

SOURCES = CHECKOUT / "systemd"
CONFIG = f"etc/{NAME}/config.toml"
SCRIPTS = ("preinst", "postinst", "prerm", "postrm")
# Shipped, but for the operator to enable.
OPTIONAL_UNITS = (f"{NAME}-collect.service",)


def units() -> dict[str, str]:
    """Those of `service install`, with the package's command and without the note on where they belong."""
    found = {path.name: path.read_text() for path in sorted(SOURCES.glob("*.service"))}
    return {
        name: text[text.index("[Unit]") :]
        .replace("/usr/local/bin/", "/usr/bin/")
        .replace("[Unit]\n", f"[Unit]\nDocumentation=man:{NAME}(1)\n")
        for name, text in found.items()
    }


def script(name: str) -> str:
    enabled = " ".join(unit for unit in units() if unit not in OPTIONAL_UNITS)
    shared = (FILES / "shared.sh").read_text().replace("@UNITS@", enabled)
    shared = shared.replace("@OPTIONAL_UNITS@", " ".join(OPTIONAL_UNITS))
    return (FILES / name).read_text().replace("#SHARED#\n", shared)


def build() -> None:
    write(f"usr/bin/{NAME}", (FILES / "command.py").read_text(), 0o755)
    for name, text in units().items():
        write(f"usr/lib/systemd/system/{name}", text)
    account = runtime.run("from cloudidsd.daemon.service import ACCOUNT; print(ACCOUNT, end='')")
    write(f"usr/lib/sysusers.d/{NAME}.conf", account)
    write(CONFIG, (SOURCES / "config.toml").read_text())
    (TREE / CONFIG).with_name("config.d").mkdir()
    write(f"usr/share/lintian/overrides/{NAME}", (FILES / "lintian-overrides").read_text())
    write("DEBIAN/conffiles", f"/{CONFIG}\n")
    for name in SCRIPTS:
        write(f"DEBIAN/{name}", script(name), 0o755)

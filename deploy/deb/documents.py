"""/usr/share: the manual, completion, and the record of what the package holds from elsewhere."""

import email.utils
import gzip
import importlib.metadata
from datetime import datetime

from deploy.deb import runtime
from deploy.deb.layout import CHECKOUT, FILES, LIBRARIES, NAME, write

FOLDER = f"usr/share/doc/{NAME}"
_LONGEST_LICENCE_NAME = 60  # some put the whole text in that field


def build(version: str, maintainer: str, now: datetime, python: str) -> None:
    manual = _reference(f"manual({version!r}, '{now:%F}')")
    write(f"usr/share/man/man1/{NAME}.1.gz", _compressed(manual))
    write(f"usr/share/bash-completion/completions/{NAME}", _reference("bash()"))
    write(f"usr/share/zsh/vendor-completions/_{NAME}", _reference("zsh()"))
    for pattern in ("README.md", "docs/*", "monitoring/*.json", "monitoring/*.yml", "monitoring/*.nft"):
        for path in CHECKOUT.glob(pattern):
            write(f"{FOLDER}/{path.relative_to(CHECKOUT)}", path.read_bytes())
    write(f"{FOLDER}/changelog.gz", _compressed((CHECKOUT / "CHANGELOG.md").read_text()))
    write(f"{FOLDER}/changelog.Debian.gz", _compressed(changelog(version, maintainer, now)))
    found = importlib.metadata.distributions(path=[str(LIBRARIES)])
    libraries = sorted((each for each in found if each.name != NAME), key=lambda each: each.name.lower())
    write(f"{FOLDER}/bundled.txt", "".join(f"{each.name}=={each.version}\n" for each in libraries))
    licences = "\n".join(f"  {each.name} {each.version}: {_licence(each)}" for each in libraries)
    native = "\n".join(f"  {path.relative_to(LIBRARIES)}" for path in sorted(LIBRARIES.glob("*.libs/*")))
    notice = (FILES / "copyright").read_text().format(python=python, libraries=licences, native=native)
    write(f"{FOLDER}/copyright", notice)


def changelog(version: str, maintainer: str, now: datetime) -> str:
    return (
        f"{NAME} ({version}) unstable; urgency=medium\n\n  * Built from the source; see changelog.gz.\n\n"
        f" -- {maintainer}  {email.utils.format_datetime(now)}\n"
    )


def _reference(call: str) -> str:
    find = f"import sys; sys.path.append({str(CHECKOUT)!r})"
    return runtime.run(f"{find}; from deploy.deb import reference; print(reference.{call}, end='')")


def _compressed(text: str) -> bytes:
    return gzip.compress(text.encode(), mtime=0)


def _licence(library: importlib.metadata.Distribution) -> str:
    fields = library.metadata.json
    classes = [each.split(" :: ")[-1] for each in fields.get("classifier", ()) if each.startswith("License")]
    stated = str(fields.get("license", ""))
    short = stated if len(stated) <= _LONGEST_LICENCE_NAME else ""
    return str(fields.get("license_expression") or short or ", ".join(classes) or "see its folder")

"""The manual page and the shells' completion, from the command line's own declarations."""

import re
from collections.abc import Iterator
from typing import Any

import typer.main

from cloudidsd.cli import app

_MANUAL = """\
.TH CLOUDIDSD 1 {date} "cloudidsd {version}"
.ad l
.nh
.SH NAME
cloudidsd \\- network intrusion detection for cloud machines
{commands}
.SH FILES
.TP
.I /etc/cloudidsd/config.toml
The configuration. Files in
.I config.d/*.toml
beside it apply after it.
.TP
.I /var/lib/cloudidsd/
Incidents, eve.json, evidence and what has been learned.
.SH SEE ALSO
The whole manual is in
.IR /usr/share/doc/cloudidsd/ .
"""
# Shared by both shells. It sets `offers` from the command so far, the previous word and the present one.
_OFFERS = """\
_cloudidsd_offers() {{
    local at=cloudidsd previous= word
    while [ $# -gt 1 ]; do
        word=$1
        shift
        case "$at $word" in {paths}) at="$at $word" ;; esac
        previous=$word
    done
    case "$at:$previous:$1" in
{cases}
    *) offers= ;;
    esac
}}
"""
_BASH = """\
{offers}
_cloudidsd() {{
    local offers
    _cloudidsd_offers "${{COMP_WORDS[@]:1:COMP_CWORD}}"
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}

complete -o default -F _cloudidsd cloudidsd
"""
_ZSH = """\
#compdef cloudidsd
{offers}
local offers
_cloudidsd_offers "${{(@)words[2,CURRENT]}}"
compadd -- ${{=offers}} || _files
"""


def manual(version: str, date: str) -> str:
    (_, root), *others = _commands()
    lines = [".SH SYNOPSIS", _usage(root), ".SH DESCRIPTION", *_described(root), ".SH COMMANDS"]
    for path, context in others:
        if not _children(context):
            lines += [f'.SS "{_escaped(path)}"', _usage(context), ".PP", *_described(context)]
    return _MANUAL.format(version=_escaped(version), date=date, commands="\n".join(lines))


def bash() -> str:
    return _BASH.format(offers=_offers())


def zsh() -> str:
    return _ZSH.format(offers=_offers())


def _commands(name: str = "cloudidsd", command: Any = None, parent: Any = None) -> Iterator[tuple[str, Any]]:
    """The whole name and a context of each command that --help shows."""
    command = command or typer.main.get_command(app)
    context = command.context_class(command, parent, name)
    yield f"{parent.command_path} {name}" if parent else name, context
    for child in _children(context).items():
        yield from _commands(*child, context)


def _children(context: Any) -> dict[str, Any]:
    return {name: each for name, each in getattr(context.command, "commands", {}).items() if not each.hidden}


def _parameters(context: Any) -> list[tuple[Any, tuple[str, str]]]:
    """Each with its two columns in --help."""
    found = ((each, each.get_help_record(context)) for each in context.command.get_params(context))
    return [(each, record) for each, record in found if record]


def _usage(context: Any) -> str:
    pieces = " ".join(context.command.collect_usage_pieces(context))
    return rf"\fB{_escaped(context.command_path)}\fR {_escaped(pieces)}"


def _described(context: Any) -> Iterator[str]:
    yield "\n.PP\n".join(map(_escaped, context.command.help.split("\n\n")))
    for _, (names, meaning) in _parameters(context):
        if names != "--help" or not context.parent:
            yield from (".TP", rf"\fB{_escaped(names)}\fR", _escaped(meaning))


def _escaped(text: str) -> str:
    plain = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + plain.replace("'", r"\(aq").replace("`", r"\(ga").replace("~", r"\(ti")


def _offers() -> str:
    paths, cases = [], []
    for path, context in _commands():
        paths.append(f'"{path}"')
        options = []
        for parameter, (names, _) in _parameters(context):
            if parameter.param_type_name == "option":
                options += parameter.opts + parameter.secondary_opts
                if choices := re.search(r"<([\w-]+(?:\|[\w-]+)+)>", names):
                    pattern = " | ".join(f'"{path}:{each}:"*' for each in parameter.opts)
                    cases.append((pattern, choices[1].split("|")))
        cases.append((f'"{path}:"*:-*', options))
        if children := _children(context):
            cases.append((f'"{path}:"*', list(children)))
    lines = (f'    {pattern}) offers="{" ".join(words)}" ;;' for pattern, words in cases)
    return _OFFERS.format(paths=" | ".join(paths), cases="\n".join(lines))

#!/usr/bin/env python3
"""Fills the man page's commands and rules in from the command's own help, so they cannot drift.

Usage: make_man_page.py GPUGUARD TEMPLATE OUTPUT
"""

import re
import subprocess
import sys
from pathlib import Path


def ask(*command: str) -> str:
    return subprocess.check_output(command, encoding="utf-8")


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("…", "...")


def entries(text: str, term: str) -> list[tuple[str, str]]:
    """The rows of a two-column listing whose first column matches `term`."""
    return re.findall(rf"(?m)^{term} +(\S.*)$", text)


def listing(rows: list[tuple[str, str]]) -> str:
    return "".join(f".TP\n\\fB{roff(term)}\\fR\n{roff(meaning)}\n" for term, meaning in rows)


def describe(*command: str, summary: str) -> str:
    text = ask(*command, "--help")
    usage = re.findall(r"Usage:\s+(.*)", text)[0]
    options = entries(text, r"  ((?:-\w, )?--(?!help)\S+)")
    page = f'.SS "{roff(usage)}"\n{roff(summary)}.\n{listing(options)}'
    return page + describe_commands(text, *command)


def describe_commands(help_text: str, *command: str) -> str:
    rows = entries(help_text.partition("Commands:")[2], r"  (\w+)")
    return "".join(describe(*command, name, summary=summary) for name, summary in rows)


def main() -> None:
    gpuguard, template, output = sys.argv[1:]
    page = Path(template).read_text()
    page = page.replace("@VERSION@", ask(gpuguard, "--version").strip())
    page = page.replace("@COMMANDS@\n", describe_commands(ask(gpuguard, "--help"), gpuguard))
    page = page.replace("@RULES@\n", listing(entries(ask(gpuguard, "explain"), r"(\S+)")))
    Path(output).write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()

"""The reference for the program: its help texts."""

import re
import subprocess

from .markdown import code, page_of


def page(program: str) -> str:
    def help_of(*words: str) -> str:
        return code("text", subprocess.check_output([program, *words, "--help"], text=True).rstrip())

    parts = [help_of()]
    for command in re.findall(r"^  (\w+) +[A-Z]", parts[0], re.M):
        parts += [f"## `neurtran {command}`", help_of(command)]
    introduction = "These are the texts of `--help`. [The program](../program.md) is the introduction."
    return page_of("the program's help", "Command reference", introduction, parts)

"""What the pages of the reference share."""

import textwrap


def page_of(source: str, title: str, introduction: str, parts: list[str]) -> str:
    notice = f"<!-- Generated from {source} by ./run generate. Do not edit. -->"
    return "\n\n".join([f"{notice}\n# {title}", introduction, *filter(None, parts)]) + "\n"


def code(language: str, *lines: str) -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def wrapped(signature: str) -> str:
    """Breaks lines only between the parameters."""
    words, depth = "", 0
    for letter in " ".join(signature.split()):
        depth += (letter in "([{<") - (letter in ")]}>" and not words.endswith("-"))
        words += "\0" if letter == " " and not (depth == 1 and words.endswith(",")) else letter
    lines = textwrap.fill(words, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return lines.replace("\0", " ")

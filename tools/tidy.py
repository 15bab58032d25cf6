"""Runs clang-tidy on each given file, unless it has passed before with the same options and the same headers.

usage: tidy.py BUILD RECORDS JOBS FILE... -- ARGUMENT...
"""

import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]


def output_of(command: list[str], folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


class Tidy:
    def __init__(self, build: Path, records: Path, arguments: list[str]) -> None:
        entries = json.loads((build / "compile_commands.json").read_text())
        self.entries: dict[Path, dict[str, str]] = {Path(entry["file"]): entry for entry in entries}
        self.records = records
        self.command = ["clang-tidy", "--quiet", "-p", str(build), *(f"--extra-arg={word}" for word in arguments)]
        configurations = output_of(["git", "ls-files", "*.clang-tidy"]).splitlines()
        self.settings = [
            output_of(["clang-tidy", "--version"]),
            *((ROOT / name).read_text() for name in configurations),
        ]

    def record_of(self, file: Path) -> Path | None:
        """A name that changes with anything that the verdict depends on. A file outside the build has none."""
        if (entry := self.entries.get(file)) is None:
            return None
        words = shlex.split(entry["command"])
        del words[words.index("-o") : words.index("-o") + 2]
        # With -C the comments stay, since one may turn a check off.
        source = output_of([*words, "-E", "-C", "-dD"], Path(entry["directory"]))
        return self.records / hashlib.sha256(repr([self.settings, self.command, words, source]).encode()).hexdigest()

    def passes(self, file: Path) -> bool:
        record = self.record_of(file)
        if record and record.exists():
            return True
        has_passed = subprocess.run([*self.command, str(file)], check=False).returncode == 0
        if record and has_passed:
            record.touch()
        return has_passed


def main(words: list[str]) -> bool:
    build, records, jobs, *files = words[: words.index("--")]
    Path(records).mkdir(parents=True, exist_ok=True)
    tidy = Tidy(Path(build), Path(records), words[words.index("--") + 1 :])
    with ThreadPoolExecutor(int(jobs)) as pool:
        return all(list(pool.map(tidy.passes, (Path(file).absolute() for file in files))))


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)

"""Every line that anybody writes in a story is unique, so it can be looked for afterwards."""

import re
from dataclasses import dataclass

LINE = re.compile(r"line \d+ by \w+(?: [A-Z]+)?")
MARKER = re.compile(r"(?m)^(<{7,} .*|={7,}|>{7,} .*)\n")
BAD_WORDS = ("BUG", "TODO", "PORT")
"""What the gates look for."""


@dataclass(frozen=True)
class Origin:
    author: str
    task: str | None


class Lines:
    def __init__(self):
        self.written = {}
        self.removed = set()
        """Those that somebody deliberately took out again, which need not be kept."""

    def append(self, file, author, task=None, word=""):
        line = f"line {len(self.written) + 1} by {author} {word}".strip()
        self.written[line] = Origin(author, task)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(f"{line}\n")
        return line

    def of_task(self, name):
        return {line for line, origin in self.written.items() if origin.task == name} - self.removed

    def remove(self, folder, is_unwanted):
        """Take lines out of the files of a checkout. Returns them."""
        found = set()
        for file in text_files(folder):
            lines = file.read_text().splitlines()
            if unwanted := {line for line in lines if is_unwanted(line)}:
                file.write_text("".join(f"{line}\n" for line in lines if line not in unwanted))
                found |= unwanted
        self.removed |= found
        return found


def text_files(folder):
    return sorted(file for top in ("src", "deploy") for file in (folder / top).glob("*.txt"))


def is_bad(line):
    return line.endswith(BAD_WORDS)


def lines_in(folder):
    return {line for file in text_files(folder) for line in LINE.findall(file.read_text())}

"""One call of a commit-msg hook: the program for the sandbox, and how to read what it printed."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

from orchestrator.domain.text import one_line
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.launch import Program
from orchestrator.sandbox.backend import StepFolders
from orchestrator.workspace.files import write_beneath
from orchestrator.workspace.message_hooks import MessageHook
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import Identity

IF_IT_CANNOT_RUN = "Install what it needs in workspace.setup, or set `hook = false` under [commit]."
_TIMEOUT_SECONDS = 300
_MESSAGE_FOLLOWS = "--- agent-flow: the message as the hook left it ---"
_LACKS_SOMETHING = re.compile(
    r": (command )?not found$|([Cc]ommand|Executable) \S+ not found|is not a git command|No such file|cannot open"
    r"|Cannot find (module|package)|MODULE_NOT_FOUND|No module named|Can't locate|cannot load such file"
    r"|npx canceled due to missing|could not determine executable|node_modules state file|present in your lockfile"
    r"|Could not resolve host|unable to access|ENOTFOUND|ECONNREFUSED|Connection refused|Read-only file system"
    r"|Operation not permitted",  # On macOS, for a file or an address that the sandbox closes.
    re.MULTILINE,
)
"""What shells, git, interpreters and package managers say of a missing program, file or network."""


def latest_message(git: PrivateGit, base: str) -> str:
    """The message that a working hook is most likely to take."""
    return git.cached_output("log", "-1", "--no-merges", "--format=%B", base).decode(errors="replace")


@dataclass(frozen=True)
class HookCall:
    hook: MessageHook
    message: str
    author: Identity

    def write_files(self, checkout: Path) -> None:
        write_beneath(checkout, ".git/COMMIT_EDITMSG", self.message)
        for path, content in self.hook.scripts:
            write_beneath(checkout, path, content)

    def program(self, folders: StepFolders) -> Program:
        name, email = self.author
        script = f"""
            set -- .git/COMMIT_EDITMSG
            git config user.name {quote(name)}; git config user.email {quote(email)}
            export PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH"
            ({self.hook.command}) && printf '\\n%s\\n' {quote(_MESSAGE_FOLLOWS)} && cat "$1"
        """
        return replace(Program.shell(script, folders), timeout=_TIMEOUT_SECONDS)

    def message_after(self, result: CommandResult) -> str:
        return result.output.partition(f"{_MESSAGE_FOLLOWS}\n")[2].strip()

    def seems_broken(self, result: CommandResult) -> bool:
        """Whether it failed because of what the sandbox lacks, and not because of the message."""
        said = result.output
        for line in filter(None, map(str.strip, self.message.split("\n"))):
            said = said.replace(line, "")  # Hooks quote the message, which may be about an error.
        return not result.passed and bool(result.could_not_start or result.overrun or _LACKS_SOMETHING.search(said))

    def complaint(self, result: CommandResult) -> str:
        """The end of what it printed, without the message, which commitlint repeats."""
        own = set(self.message.split("\n"))
        said = " ".join(line for line in result.output.split("\n") if line not in own)
        return one_line(said.strip()[-600:], 600) or f"nothing, and exits with {result.exit_code}."

"""The tool that has the agent's own work reviewed.

A review outlasts a call, and often the client. So it runs in a process of its own, `review_process.py`, which holds the
checkout's lock. A call starts that process, or waits for the one that is running, or finds its result in the store.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Literal

from mcp.types import ToolAnnotations

from orchestrator import clock
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.mcp_server.review_files import ReviewFiles
from orchestrator.mcp_server.tool import SAFE_WAIT_SECONDS, Call, Seconds, Tool
from orchestrator.project.project import Project
from orchestrator.project.task_log import FileTaskLog
from orchestrator.standalone.options import ReviewOptions
from orchestrator.threads import blocking
from orchestrator.views.documents import Json
from orchestrator.workspace.files import is_locked, locked

STILL_RUNNING = "still_running"
_POLL_SECONDS = 0.2
_KEY_ADVICE = "An MCP client may pass only some variables to its servers. Codex passes those in the server's env_vars."


class Review(Tool):
    """Have a panel of other agents review the work in this checkout, at the user's expense. No file is changed.
    A review takes minutes. While `error.code` is `still_running`, call again, and do not edit files meanwhile.
    Calling again costs nothing until the files change. After you fix findings, the next review reads what changed.
    Only the `verdict` `approve` is a pass. If you think that a finding is wrong, tell the user.
    """

    hints = ToolAnnotations(
        title="Review the work here",
        read_only_hint=False,
        destructive_hint=False,
        idempotent_hint=True,
        open_world_hint=True,
    )
    scope: Literal["auto", "working-tree", "branch"] = "auto"
    """`auto` is the uncommitted work if there is any, and otherwise the branch's commits."""
    evidence: bool = False
    """Also run the project's tests in a sandbox, and find out whether they would notice the change being undone."""
    retry: bool = False
    """Pay for another review of the same files, if the last verdict was `incomplete`. Give it in one call only."""
    wait_seconds: Seconds = SAFE_WAIT_SECONDS
    """How long this call waits for the verdict. The review goes on afterwards."""

    @staticmethod
    def failure(error: FlowError) -> Json:
        from orchestrator.standalone.outcome import failure_document

        advice = f" {_KEY_ADVICE}" if error.code == "no_credential" else ""
        return failure_document(FlowError(error.code, error.message + advice))

    async def run(self, call: Call) -> Json:
        deadline = clock.monotonic() + self.wait_seconds
        project = await blocking(call.session.project_for, call.client)
        job, options, retry = _Job(project), ReviewOptions(self.scope, evidence=self.evidence), self.retry
        with tempfile.TemporaryFile() as output:
            while True:
                match await blocking(job.answer_or_start, options, retry, output):
                    case dict(document):
                        return document
                    case subprocess.Popen() as process:
                        await job.follow(call, lambda: process.poll() is None, deadline)
                        return job.result(output)
                # Whether the running review is of these files shows when it has ended. If so, it was the retry.
                await job.follow(call, job.is_running, deadline)
                retry = False


class _Job:
    """The review of one checkout. Every server on that checkout sees the same one."""

    def __init__(self, project: Project) -> None:
        self._project, self._files = project, ReviewFiles(project)

    def is_running(self) -> bool:
        return is_locked(self._files.lock)

    def answer_or_start(
        self, options: ReviewOptions, retry: bool, output: IO[bytes]
    ) -> "Json | subprocess.Popen[bytes] | None":
        """None if another call has the lock. The store is read under it, so that no review can end unnoticed."""
        from orchestrator.mcp_server import review_process

        with ExitStack() as stack:
            try:
                lock = stack.enter_context(locked(self._files.lock, wait=False))
            except BlockingIOError:
                return None
            self._report_any_stop()
            self._files.progress.unlink(missing_ok=True)
            known = review_process.known_result(self._project, options)
            if known and not (retry and known["verdict"] == "incomplete"):
                return known
            request = review_process.Request(options=options, actor=self._project.operator, lock=lock)
            return subprocess.Popen(
                # Without -P, a folder named like one of our modules would be imported from the checkout.
                [sys.executable, "-P", "-m", review_process.__name__, request.model_dump_json()],
                cwd=self._project.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=stack.enter_context(self._files.errors.open("wb")),
                start_new_session=True,
                pass_fds=[lock],
            )

    async def follow(self, call: Call, is_running: Callable[[], bool], deadline: float) -> None:
        log, goes_on = FileTaskLog(self._files.progress), True
        while goes_on:
            await clock.sleep(_POLL_SECONDS)
            goes_on = is_running()
            for entry in log.unread():
                await call.report(f"{entry.who}: {entry.text}")
            if goes_on and clock.monotonic() >= deadline:
                raise FlowError(STILL_RUNNING, "The review goes on. Call `review` again to wait for its verdict.")

    def result(self, output: IO[bytes]) -> Json:
        self._report_any_stop()
        output.seek(0)
        try:
            document: Json = json.load(output)
        except ValueError:
            advice = f"Calling again goes on with the answers so far. Any traceback is in {self._files.errors}."
            raise SetupError("crash", f"The review's process ended with no result. {advice}") from None
        if error := document["error"]:
            raise FlowError(error["code"], error["message"])
        return document

    def _report_any_stop(self) -> None:
        if self._files.stop.exists():
            self._files.stop.unlink(missing_ok=True)
            raise FlowError("interrupted", "The user stopped the last review. Call again only if they ask for one.")

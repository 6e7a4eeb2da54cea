"""The console's pages with few tasks and with many, and a long diff in Chromium. Linux only."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx
from playwright.sync_api import sync_playwright
from processes import memory
from workload import Workload

PAGES = ("/", "/tasks", "/tasks/2", "/api/inbox?limit=12")
FROZEN_MS = 200
"""Past this, people take a page for unresponsive."""
_WATCH_STALLS = """
window.stalls = [0];
new PerformanceObserver((seen) => stalls.push(...seen.getEntries().map((entry) => entry.duration)))
  .observe({ type: "longtask", buffered: true });
"""
_LONG_FILES = """
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  for file in $(seq {files}); do
    seq {lines} | sed 's/.*/result_& = compute(items[&], name="row &", scale=1.5)  # row &/' > "part_$file.py"
  done
  echo '{{"status": "needs_human", "summary": "Long.", "question": "Read this?"}}'
fi
"""


def fill(workload: Workload, count: int) -> None:
    """Two tasks are really run: one merged, one waiting. The rest are their rows, copied, all dated today."""
    workload.add()
    workload.work()
    workload.add()
    workload.command("hold", "2")
    workload.work()
    workload.copy_tasks({number: 2 if number % 5 == 0 else 1 for number in range(3, count + 1)})
    assert workload.store.listing.counts() == {"done": count * 4 // 5 - 1, "in_review": count // 5 + 1}


def pages(scratch: Path, counts: list[int], requests: int) -> bool:
    """The two daemons are asked in turn, so that a busy machine slows both alike."""
    with ExitStack() as stack:
        clients, pids = [], []
        for count in counts:
            (folder := scratch / str(count)).mkdir()
            fill(workload := Workload(folder), count)
            daemon = stack.enter_context(workload.serving())
            console = workload.sign_in()
            headers = {"Authorization": f"Bearer {console['token']}"}
            clients.append(stack.enter_context(httpx.Client(base_url=console["url"], headers=headers)))
            pids.append(daemon.pid)
        time.sleep(5)
        before, ratios = list(map(memory, pids)), {}
        for path in PAGES:
            turns = [[c.get(path).raise_for_status().elapsed.total_seconds() for c in clients] for _ in range(requests)]
            few, many = (1000 * median(times) for times in zip(*turns, strict=True))
            ratios[path] = many / few
            print(
                f"{path}: {few:.1f} ms with {counts[0]} tasks, {many:.1f} ms with {counts[1]}: {many / few:.2f} times"
            )
        for count, pid, unopened in zip(counts, pids, before, strict=True):
            print(f"With {count} tasks: {unopened:.0f} MiB before the first request, {memory(pid):.0f} MiB after")
        print(f"/figures, with {counts[1]}: {clients[1].get('/figures', timeout=60).elapsed.total_seconds():.2f} s")
    return ratios["/"] <= 2


def long_diff(scratch: Path, chromium: str, files: int, lines: int) -> bool:
    (folder := scratch / f"diff-{files}").mkdir()
    workload = Workload(folder)
    workload.agent.write_text("#!/bin/sh" + _LONG_FILES.format(files=files, lines=lines // files))
    workload.add()
    workload.work()
    with workload.serving(), sync_playwright() as playwright:
        console = workload.sign_in()
        page = playwright.chromium.launch(executable_path=chromium, env=dict(os.environ)).new_page()
        page.goto(console["sign_in_url"])
        page.wait_for_url(f"{console['url']}/")
        page.add_init_script(_WATCH_STALLS)
        began = time.monotonic()
        page.goto(f"{console['url']}/tasks/1")
        page.keyboard.press("r")
        page.locator("#asking").wait_for()
        opened, opening = time.monotonic() - began, page.evaluate("Math.max(...stalls)")
        page.keyboard.press("Escape")
        unfetched = "document.querySelector('.block[data-source]:not(.fetched)')"
        while page.evaluate(f"(block => (block?.scrollIntoView(), !!block))({unfetched})"):
            page.wait_for_timeout(50)
        scrolling = page.evaluate("Math.max(...stalls)")
        assert page.locator(".line.added").count() == lines
    print(
        f"{lines} lines in {files} files: answers a key after {opened:.2f} s; the longest stall is "
        f"{opening:.0f} ms on opening and {scrolling:.0f} ms by the end (0 is under 50)"
    )
    return scrolling <= FROZEN_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs=2, default=[100, 10_000])
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--lines", type=int, default=20_000)
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs chromium.")
    with tempfile.TemporaryDirectory() as scratch:
        met = [pages(Path(scratch), options.tasks, options.requests)]
        met += [long_diff(Path(scratch), chromium, files, options.lines) for files in (1, 400)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

"""Counts the requests of a daemon whose pull requests all wait for approval, on the GitHub double, in real time."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from workload import Workload

from tests.forges.github_double import TOKENS, running_double
from tests.forges.github_state import REPO
from tests.forges.sites import GitHubSite

_TARGET = 500
"""Requests an hour: a tenth of what GitHub allows."""
_SETTLE_SECONDS = 150
"""Until the last post has left the list of recent changes."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_double(Path(scratch, "double")) as double:
        workload = Workload(Path(scratch), merges=False, config='gates = [{ name = "tests", run = "true" }]\n[forge]')
        site = GitHubSite(double.state.url, REPO, TOKENS)
        site.seed(workload.repository)
        workload.env["GH_ENTERPRISE_TOKEN"] = TOKENS["bot"]
        for _ in range(options.pulls):
            site.open_issue("Add a file")
        daemon = workload.serve()
        try:
            while workload.store.count_waiting_for("approval") < options.pulls:
                assert daemon.poll() is None, workload.log.read_text()[-2000:]
                time.sleep(1)
            time.sleep(_SETTLE_SECONDS)
            busy = sum(who == "bot" for who, *_ in double.requests)
            print(f"{busy / options.pulls:.0f} requests a task, from its label to the approval gate", flush=True)
            double.requests.clear()
            time.sleep(options.minutes * 60)
            statuses = [status for *_, status in double.requests]
            site.review(site.pulls()[0]["number"], "approve")
            approved = time.monotonic()
            while not workload.store.listing.counts().get("done") and time.monotonic() < approved + 120:
                time.sleep(0.2)
            assert workload.store.listing.counts().get("done") == 1, "the daemon was not listening"
        finally:
            daemon.terminate()
            daemon.wait()
    hourly, unchanged = (count * 60 / options.minutes for count in (len(statuses), statuses.count(304)))
    print(f"{options.pulls} idle pull requests: {hourly:.0f} requests an hour, {unchanged:.0f} of them answered 304")
    sys.exit(hourly >= _TARGET)


if __name__ == "__main__":
    main()

"""The double's pull requests and reviews."""

import re

from tests.forges.github_state import No, State, public, route

_CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)")
_REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class Pulls(State):
    def pushed(self):
        for number, pull in self.pulls.items():
            head = pull["state"] == "open" and self.git("rev-parse", "--verify", f"refs/heads/{pull['head']['ref']}")
            if head and head != pull["head"]["sha"]:
                # As its users report: after "Update branch", old reviews name the new commit.
                parents = self.git("log", "-1", "--format=%P", head).split()
                for review in pull["_reviews"] if len(parents) > 1 else ():
                    review["commit_id"] = head if review["commit_id"] == parents[0] else review["commit_id"]
                pull["head"]["sha"], pull["base"]["sha"] = head, self.tip(pull["base"]["ref"])
                if any(terms["dismiss_stale_reviews_on_push"] for terms in self.terms("pull_request")):
                    # about-protected-branches.md: whatever changes the diff does, "Update branch" too. Here, any push.
                    for review in (review for review in pull["_reviews"] if review["state"] == "APPROVED"):
                        review["state"] = "DISMISSED"
                self.git("update-ref", f"refs/pull/{number}/head", head)
                self.touch(number)

    @route("GET", "/pulls")
    def list_pulls(self, who, state):
        return 200, [public(pull) for pull in reversed(self.pulls.values()) if state in ("all", pull["state"])]

    @route("POST", "/pulls")
    def open_pull(self, who, head, base, title, body=None, draft=False):
        ends = {
            side: {
                "ref": name,
                "sha": self.git("rev-parse", "--verify", f"refs/heads/{name}"),
                "repo": {"full_name": self.name},
            }
            for side, name in (("head", head), ("base", base))
        }
        if any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.pulls.values()):
            raise No(422, f"A pull request already exists for {head}.")
        if head == base:
            raise No(422, f"No commits between {base} and {head}")
        if not (ends["head"]["sha"] and ends["base"]["sha"]):
            raise No(422, "Validation Failed")
        issue = self.open_issue(who, title, body)[1]
        number = issue["number"]
        self.issues[number]["pull_request"] = {}
        self.pulls[number] = issue | ends | {"draft": draft, "node_id": f"PR_{number}", "_reviews": [], "_threads": []}
        self.git("update-ref", f"refs/pull/{number}/head", ends["head"]["sha"])
        return 201, public(self.pulls[number])

    @route("GET", "/pulls/{pull_number}")
    def pull(self, who, number):
        if number not in self.pulls:
            raise No(404, "Not Found")
        return 200, public(self.pulls[number]) | {"mergeable_state": self._merge_state(self.pulls[number])}

    def _merge_state(self, pull):
        """The values of `MergeStateStatus`."""
        if pull["state"] != "open":
            return "unknown"
        if not self.git("merge-tree", "--write-tree", pull["base"]["ref"], pull["head"]["sha"]):
            return "dirty"
        if self.broken_rule(pull):
            return "blocked"
        if self.is_outdated(pull):
            return "behind"
        return "clean" if all(self.results(pull["head"]["sha"]).values()) else "unstable"

    @route("PATCH", "/pulls/{pull_number}")
    def edit_pull(self, who, number, **fields):
        if "base" in fields:
            self.pulls[number]["base"]["ref"] = fields.pop("base")
        self.touch(number, **fields)
        return self.pull(who, number)

    @route("POST", "/pulls/{pull_number}/reviews")
    def review(self, who, number, event, body="", commit_id=None, comments=()):
        pull = self.pulls[number]
        if event != "COMMENT" and who == pull["user"]["login"]:
            raise No(422, "Can not approve or request changes on your own pull request")
        commit = commit_id or pull["head"]["sha"]
        review = self.record(who, body=body, state=_REVIEW_STATES[event], commit_id=commit, submitted_at=self.now())
        pull["_threads"] += [self._thread(pull, review, note) for note in comments]
        pull["_reviews"].append(review)  # No page promises that this moves `updated_at`, so here it does not.
        return 200, review

    def _thread(self, pull, review, note):
        patch = self.git("diff", f"{pull['base']['ref']}...{review['commit_id']}", "--", note["path"])
        for hunk in re.finditer(r"(?ms)^@@ \S+ \+(\d+)(?:,(\d+))? @@.*?(?=^@@|\Z)", patch):
            if int(hunk[1]) <= note.get("start_line", note["line"]) <= note["line"] < int(hunk[1]) + int(hunk[2] or 1):
                comment = self.record(
                    review["user"]["login"], body=note["body"], created_at=self.now(), review=review["id"]
                )
                place = {"commit": review["commit_id"], "hunk": hunk[0], "resolved": False, "comments": [comment]}
                return note | place | {"id": f"PRRT_{comment['id']}"}
        raise No(422, "Line could not be resolved")

    @route("PUT", "/pulls/{pull_number}/merge")
    def merge(self, who, number, sha=None, merge_method="merge", commit_title="Merge", commit_message=""):
        pull = self.pulls[number]
        if sha not in (None, pull["head"]["sha"]):
            raise No(409, "Head branch was modified. Review and try the merge again.")
        if not self.allows(merge_method, who):
            raise No(405, f"{merge_method.title()} merges are not allowed on this repository.")
        commit = self.merged_commit(pull, self.tip(pull["base"]["ref"]), merge_method, commit_title, commit_message)
        if pull["state"] != "open" or pull["draft"] or not commit:
            raise No(405, "Pull Request is not mergeable")
        if self.terms("merge_queue", who):  # This operation's own description says that it cannot use a queue.
            raise No(405, "Repository rule violations found: Changes must be made through the merge queue")
        if problem := self.broken_rule(pull, who) or (self.is_outdated(pull, who) and "The branch is out of date."):
            raise No(405, f"Repository rule violations found: {problem}")
        self.land(pull, commit)
        return 200, {"sha": commit, "merged": True}

    def merged_commit(self, pull, onto, method, title, message):
        """None if it conflicts. A rebase adds each commit, one by one (github/docs, rebase_and_merge_summary.md)."""
        head = pull["head"]["sha"]
        if method != "rebase":
            tree = self.git("merge-tree", "--write-tree", onto, head)
            parents = ["-p", onto, *(["-p", head] if method == "merge" else [])]
            return tree and self.git("commit-tree", tree, *parents, "-m", title, "-m", message)
        commit = onto
        for each in self.git("rev-list", "--reverse", "--no-merges", f"{onto}..{head}").split():
            if not (tree := self.git("merge-tree", "--write-tree", onto, each)):
                return None
            commit = self.git("commit-tree", tree, "-p", commit, "-m", self.git("log", "-1", "--format=%B", each))
        return commit

    def land(self, pull, commit):
        self.git("update-ref", f"refs/heads/{pull['base']['ref']}", commit)
        pull.update(merged_at=self.now(), merge_commit_sha=commit)
        words = f"{pull['body']}\n{self.git('log', '-1', '--format=%B', commit)}"
        for closed in (pull["number"], *map(int, _CLOSING.findall(words))):
            self.touch(closed, state="closed")

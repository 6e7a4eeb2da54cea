"""The double's merge queue, after github/docs: managing-a-merge-queue.md and merge-queue-removal-reasons.md.

The schema leaves a removal's `reason` a free string. Its values here, and that `beforeCommit` is the merge group's
commit, are as users report them (flowglad/onton#379, objectstack-ai/objectstack#19343).
"""

from tests.forges.github_state import No, State


class Queue(State):
    def queued(self):
        entries = (pull for pull in self.pulls.values() if pull.get("_entry"))
        return sorted(entries, key=lambda pull: pull["_entry"]["id"])

    def enqueue(self, who, number, head):
        pull = self.pulls[number]
        if not self.terms("merge_queue"):
            raise No(422, "No merge queue found")
        if head not in (None, pull["head"]["sha"]):
            raise No(422, "Pull request head has been modified")
        if pull.get("_entry"):
            raise No(422, "Pull request is already in the queue")
        if problem := self.broken_rule(pull):
            raise No(422, f"Pull request {problem}")
        pull["_entry"] = {"id": next(self.ids), "group": None}
        pull.setdefault("_queue_events", []).append({"__typename": "AddedToMergeQueueEvent"})

    def dequeue(self, number, reason):
        pull = self.pulls[number]
        if not pull.get("_entry"):
            raise No(422, f"Failed to remove PR #{number}")
        group = pull.pop("_entry")["group"]
        removal = {"__typename": "RemovedFromMergeQueueEvent", "reason": reason}
        pull["_queue_events"].append(removal | {"beforeCommit": group and {"oid": group}})
        self.git("update-ref", "-d", self._group_ref(pull))

    def run_queue(self):
        """What GitHub does by itself: build each group on the one ahead, and merge or remove those with a result."""
        for pull in self.queued():
            ahead = self.queued()[: self.queued().index(pull)]
            onto = ahead[-1]["_entry"]["group"] if ahead else self.tip(pull["base"]["ref"])
            entry, method = pull["_entry"], self.terms("merge_queue")[0]["merge_method"].lower()
            if entry.get("onto") != onto:
                entry.update(onto=onto, group=self.merged_commit(pull, onto, method, pull["title"], ""))
            if entry["group"] is None:
                self.dequeue(pull["number"], "merge_conflict")
                continue
            self.git("update-ref", self._group_ref(pull), entry["group"])
            results = [self.results(entry["group"]).get(name) for name in self.required_checks()]
            if False in results:
                self.dequeue(pull["number"], "failed_checks")
            elif all(results) and not ahead:
                self.dequeue(pull["number"], "merged")
                self.land(pull, entry["group"])

    def _group_ref(self, pull):
        return f"refs/heads/gh-readonly-queue/{pull['base']['ref']}/pr-{pull['number']}"

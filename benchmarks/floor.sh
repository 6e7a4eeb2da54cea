#!/bin/sh
# The unavoidable work of one task: two checkouts, a commit, a diff and two bubblewrap launches.
# Usage, in the repository: floor.sh AGENT FOLDER NUMBER
set -eu
agent=$1 folder=$2/$3 task=$3

launch() {
  AGENT_FLOW_ROLE=$1 AGENT_FLOW_TASK=$task AGENT_FLOW_ROUND=1 bwrap --unshare-all --die-with-parent \
    --ro-bind /usr /usr --ro-bind /bin /bin --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --proc /proc --dev /dev \
    --bind "${agent%/*}" "${agent%/*}" "$2" "$folder/$1" /checkout --chdir /checkout "$agent" >"$folder/$1.json"
}

# Two at once can read each other's half-written entry, so only the files are written side by side.
check_out() {
  flock .git git worktree add --quiet --no-checkout --detach "$folder/$1" "$2"
  git -C "$folder/$1" read-tree --reset -u HEAD
}

check_out implementer main
launch implementer --bind
git -C "$folder/implementer" add --all
git -C "$folder/implementer" commit --quiet --message "Task $task"
head=$(git -C "$folder/implementer" rev-parse HEAD)
git diff main "$head" >"$folder/diff.patch"
check_out reviewer "$head"
launch reviewer --ro-bind

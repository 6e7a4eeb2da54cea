name: agent-flow review
description: Has agents review a pull request in a sandbox, and fails unless they approve.

inputs:
  anthropic-api-key:
    description: For claude.
  openai-api-key:
    description: For codex.
  gemini-api-key:
    description: For gemini.
  agents:
    description: The npm packages of the agent CLIs, separated by spaces. Empty if the runner has them.
    default: "@anthropic-ai/claude-code@2.1.358"
  token:
    description: Reads the repository and its checks, and posts the review.
    default: ${{ github.token }}
  post:
    description: Post the review on the pull request.
    default: "true"
  evidence:
    description: Also run the gates, the experiments and the findings' scripts, in the sandbox.
    default: "false"
  lens:
    description: The lenses to review with, separated by commas.
  focus:
    description: What to look at most.
  ignore-checks:
    description: The CI checks that do not count, one on each line.
  skip-forks:
    description: Pass a fork's pull request, which gets no secrets and so no review.
    default: "false"

outputs:
  verdict:
    description: approve, request_changes, block or incomplete. Empty if there was no review.
    value: ${{ steps.review.outputs.verdict }}
  folder:
    description: The folder with review.json, review.md, review.sarif and diff.patch. Empty if there was no review.
    value: ${{ steps.review.outputs.folder }}

# Expressions appear only under `env`, `if` and `working-directory`, so nobody's text can become part of a script.
runs:
  using: composite
  steps:
    - id: start
      name: Check the event
      shell: bash
      env:
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        POST: ${{ inputs.post }}
        EVIDENCE: ${{ inputs.evidence }}
        SKIP_FORKS: ${{ inputs.skip-forks }}
      run: |
        fail() { echo "::error::$1"; exit 2; }
        [[ $GITHUB_EVENT_NAME == pull_request ]] || fail "This action runs only on the event pull_request."
        [[ $RUNNER_OS == Linux ]] || fail "This action needs a Linux runner."
        for value in "$POST" "$EVIDENCE" "$SKIP_FORKS"; do
          [[ $value == true || $value == false ]] || fail "post, evidence and skip-forks take true or false."
        done
        if [[ $HEAD_REPOSITORY != "$GITHUB_REPOSITORY" ]]; then
          why="Not reviewed: a pull request from a fork gets no secrets. A maintainer can run agent-flow review --pr."
          echo "$why" >> "$GITHUB_STEP_SUMMARY"
          [[ $SKIP_FORKS == true ]] || fail "$why"
          echo "::warning::$why"
        else
          echo "work=$(mktemp -d "$RUNNER_TEMP/agent-flow.XXXXXX")" >> "$GITHUB_OUTPUT"
        fi

    - id: sandbox
      name: Install the sandbox
      if: steps.start.outputs.work
      shell: bash
      run: |
        if ! command -v bwrap; then
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
        fi
        # Ubuntu 24.04 restricts user namespaces. A runner of your own is left as it is, and the review says what to do.
        if [[ $RUNNER_ENVIRONMENT == github-hosted ]] && ! bwrap --unshare-all --ro-bind / / true; then
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - id: install
      name: Install agent-flow and the agents
      if: steps.start.outputs.work
      shell: bash
      # Away from any checkout, whose own settings could redirect the package managers.
      working-directory: ${{ steps.start.outputs.work }}
      env:
        AGENTS: ${{ inputs.agents }}
      run: |
        python3 -m venv venv
        venv/bin/pip install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        read -ra packages <<< "${AGENTS//$'\n'/ }"
        if (( ${#packages[@]} )); then
          npm install --no-audit --no-fund --prefix agents -- "${packages[@]}"
        fi

    # A clone of its own. The job's may be shallow, at the merge commit, or have files that the change's code wrote.
    - id: fetch
      name: Fetch the pull request
      if: steps.start.outputs.work
      shell: bash
      working-directory: ${{ steps.start.outputs.work }}
      env:
        TOKEN: ${{ inputs.token }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        GIT_LFS_SKIP_SMUDGE: "1"
      run: |
        git init --quiet --initial-branch=unborn repository
        cd repository
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
        login=$(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)
        HEADER="Authorization: Basic $login" git --config-env="http.$GITHUB_SERVER_URL/.extraHeader=HEADER" \
          fetch --quiet --no-tags origin "refs/heads/$DEFAULT_BRANCH:refs/remotes/origin/$DEFAULT_BRANCH" "$HEAD_SHA"
        git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$DEFAULT_BRANCH"
        git checkout --quiet --detach "$HEAD_SHA"

    - id: review
      name: Review
      if: steps.start.outputs.work
      shell: bash
      working-directory: ${{ steps.start.outputs.work }}
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key || env.OPENAI_API_KEY }}
        GEMINI_API_KEY: ${{ inputs.gemini-api-key || env.GEMINI_API_KEY }}
        GH_TOKEN: ${{ inputs.token }}
        GITHUB_TOKEN: ${{ inputs.token }}
        PR: ${{ github.event.pull_request.number }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        POST: ${{ inputs.post }}
        EVIDENCE: ${{ inputs.evidence }}
        LENS: ${{ inputs.lens }}
        FOCUS: ${{ inputs.focus }}
        IGNORE_CHECKS: ${{ inputs.ignore-checks }}
      run: |
        work=$PWD
        options=(--pr "$PR" --format markdown --out "$work/result")
        if [[ $POST == true ]]; then options+=(--post); fi
        if [[ $EVIDENCE == true ]]; then options+=(--evidence); fi
        if [[ $LENS ]]; then options+=("--lens=$LENS"); fi
        while read -r name; do
          if [[ $name ]]; then options+=("--ignore-check=$name"); fi
        done <<< "$IGNORE_CHECKS"

        # The log has agents' words, which the runner must not take for commands.
        resume=$(venv/bin/python -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$resume"
        code=0
        exec 2>&1 # One stream, so that all of them stay between the two markers.
        export PATH="$work/agents/node_modules/.bin:$PATH" XDG_STATE_HOME="$work/state"
        (cd repository && "$work/venv/bin/agent-flow" review "${options[@]}" -- "$FOCUS") > summary.md || code=$?
        cat summary.md
        echo "::$resume::"
        head -c 1000000 summary.md >> "$GITHUB_STEP_SUMMARY" # GitHub drops a summary of more than 1 MiB.

        if [[ -f result/review.json ]]; then
          fields='import json, sys; r = json.load(sys.stdin); print(r["target"]["head"], r["verdict"] or "")'
          read -r reviewed verdict < <(venv/bin/python -c "$fields" < result/review.json)
          if [[ $reviewed != "$HEAD_SHA" ]]; then
            echo "::error::The pull request has moved on, so the review is not of this job's commit."
            exit 2
          fi
          printf 'verdict=%s\nfolder=%s\n' "$verdict" "$work/result" >> "$GITHUB_OUTPUT"
        fi
        exit "$code"

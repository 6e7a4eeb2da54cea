# An example for .github/workflows/review.yml. It passes actionlint, and has not been run on GitHub.
#
# Set the secret ANTHROPIC_API_KEY, and the variable AGENT_FLOW_SOURCE to where pipx can install
# agent-flow from. The job fails unless the verdict is approve. Any other check that is red, or still
# pending when the reviewers have answered, forbids that: put this job after your tests with `needs`.
name: Review
on: pull_request

permissions:
  actions: read
  contents: read
  checks: read
  statuses: read
  issues: read
  pull-requests: write

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    # A fork's pull request gets no secrets. Never switch to pull_request_target to change that.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Install
        env:
          SOURCE: ${{ vars.AGENT_FLOW_SOURCE }}
        # Away from the checkout, whose own settings could redirect the package managers.
        working-directory: ${{ runner.temp }}
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code
          pipx install "$SOURCE"
      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
        run: agent-flow review --pr "$PR" --post --format markdown >> "$GITHUB_STEP_SUMMARY"

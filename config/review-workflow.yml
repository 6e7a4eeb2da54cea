# An example for .github/workflows/review.yml. It passes actionlint, and has not been run on GitHub.
#
# Set the secret ANTHROPIC_API_KEY, and put your copy of agent-flow and one of its commits in `uses`.
# The job fails unless the verdict is approve. Any other check that is red, or still pending when the
# reviewers have answered, forbids that: put this job after your tests with `needs`.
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
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/agent-flow@COMMIT
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}

- id: agent-flow-review
  name: agent-flow review
  description: Has agents review the commits that are being pushed, and stops the push unless they approve.
  entry: agent-flow review --pre-push
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true # An approval may come with warnings.
  minimum_pre_commit_version: "3.2.0"

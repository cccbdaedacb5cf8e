---
- id: playrunner
  name: playrunner review
  description: Reviews what is staged. playrunner must be on PATH.
  language: system
  entry: playrunner review --staged
  args: [--provider, rules]
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

---
# Save as .pre-commit-config.yaml, then run `pre-commit install`. playrunner must be on PATH.
repos:
  - repo: local
    hooks:
      - id: playrunner
        name: playrunner review
        language: system
        entry: playrunner review --staged
        # `rules` needs no key and no network. Name a model's provider for a full review.
        args: [--provider, rules]
        pass_filenames: false
        always_run: true
        stages: [pre-commit]

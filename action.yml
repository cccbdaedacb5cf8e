---
name: playrunner review
description: Reviews a pull request and answers its comments, without checking out its code.

inputs:
  package:
    description: The URL of a playrunner wheel, or anything else that `pipx install` takes.
    required: true
  provider:
    description: The model's provider, whose key is in the step's `env`, or `rules` for no model.
    default: claude
  token:
    description: The token that reads the repository and posts.
    default: ${{ github.token }}
  commands:
    description: "The commands that are obeyed. `fix` and `remember` need `contents: write`."
    default: review, ask, dismiss
  policy:
    description: A repository whose `.playrunner.yml` is inherited. The token must be able to read it.
    default: ""
  sandbox:
    description: What runs the checklist and reproductions, or `none`.
    default: docker

runs:
  using: composite
  steps:
    - name: Install playrunner
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: pipx install "${PACKAGE:?set the input package}"

    - name: Review
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PROVIDER: ${{ inputs.provider }}
        COMMANDS: ${{ inputs.commands }}
        POLICY: ${{ inputs.policy }}
        SANDBOX: ${{ inputs.sandbox }}
        # Such a job has no secrets, and a token that cannot post.
        UNPRIVILEGED: >-
          ${{ github.event_name != 'pull_request_target' && github.event.pull_request != null
          && (github.event.pull_request.head.repo.full_name != github.repository
          || github.secret_source == 'Dependabot') }}
      run: |
        options=(-e "review_commands=$COMMANDS" -e "review_policy=$POLICY")
        if [[ $SANDBOX == none ]]; then
          options+=(--no-sandbox)
        else
          options+=(-e "sandbox_backend=$SANDBOX")
        fi
        if [[ $UNPRIVILEGED != true ]]; then
          # The commit status is the check. This job fails only if the review could not be done.
          playrunner review --provider "$PROVIDER" --post --no-fail-on-regressions "${options[@]}"
        elif [[ $GITHUB_EVENT_NAME == pull_request ]]; then
          echo "::notice::Only the built-in rules run here. For more, comment: playrunner review"
          playrunner review --provider rules --no-sandbox
        fi

---
# Save as .github/workflows/review.yml. Set the variable PLAYRUNNER_PACKAGE to a wheel's URL, and
# the secret ANTHROPIC_API_KEY.
name: Review

# Never pull_request_target, which would give a fork's change this repository's secrets.
"on": pull_request

permissions:
  contents: read
  security-events: write

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install playrunner
        env:
          PACKAGE: ${{ vars.PLAYRUNNER_PACKAGE }}
        run: pipx install "${PACKAGE:?set the variable PLAYRUNNER_PACKAGE}"
      - name: Review
        env:
          # Forks and Dependabot get no secrets, so their changes get the built-in rules.
          PROVIDER: >-
            ${{ (github.event.pull_request.head.repo.full_name != github.repository
            || github.actor == 'dependabot[bot]') && 'rules' || 'claude' }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >-
          playrunner review --base "origin/$GITHUB_BASE_REF" --provider "$PROVIDER"
          --format sarif > "$RUNNER_TEMP/review.sarif"
      - name: Show the findings on the pull request
        if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/review.sarif
          category: playrunner

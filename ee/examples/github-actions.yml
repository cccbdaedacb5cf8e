---
# Save as .github/workflows/review.yml. Name your copy of playrunner's repository and a commit of it
# in `uses`. Set the variable PLAYRUNNER_PACKAGE to a wheel's URL, and the secret ANTHROPIC_API_KEY.
name: Review

# A comment's job has the secrets. It is safe because nothing of the change is checked out, and
# playrunner asks GitHub who may give a command. Add no step that checks out the pull request.
"on":
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review, edited]
  issue_comment: # zizmor: ignore[dangerous-triggers]
  pull_request_review_comment:
  merge_group:

permissions: {}

# Comments queue apart from pushes, so that one never takes the place of a push that is waiting.
concurrency:
  group: >-
    review-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{
    github.event.comment.user.id }}
  cancel-in-progress: false

jobs:
  review:
    name: Review
    if: >-
      github.event_name != 'issue_comment'
      || (github.event.issue.pull_request && contains(github.event.comment.body, 'playrunner'))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # To fetch the change. It is never checked out.
      checks: read # To see whether CI has failed.
      issues: read # To read the linked issue.
      pull-requests: write # To comment.
      statuses: write # To set the status `playrunner`.
    steps:
      - uses: OWNER/playrunner@0000000000000000000000000000000000000000
        with:
          package: ${{ vars.PLAYRUNNER_PACKAGE }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

---
# Add to .gitlab-ci.yml, or include it. Set the CI/CD variables PLAYRUNNER_PACKAGE (a wheel's URL),
# ANTHROPIC_API_KEY and GITLAB_TOKEN (both masked). docs/ci.md says how to add the comments' webhook.
.playrunner:
  image: python:3.12
  needs: []
  variables:
    # playrunner fetches the change itself, and never checks it out.
    GIT_STRATEGY: none
  before_script:
    - pip install "${PLAYRUNNER_PACKAGE:?set the variable PLAYRUNNER_PACKAGE}"

review:
  extends: .playrunner
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    # The commit status is the check, since a dismissal can change it and cannot change a job.
    - >-
      playrunner review --provider claude --no-sandbox --post --no-fail-on-regressions
      --format codequality > code-quality.json
  artifacts:
    when: always
    reports:
      codequality: code-quality.json

# A fork's pipeline has none of this project's variables.
review a fork:
  extends: .playrunner
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
  before_script:
    - pip install "${PLAYRUNNER_PACKAGE:?set the variable PLAYRUNNER_PACKAGE in the fork}"
  script:
    - playrunner review --provider rules --no-sandbox

answer a comment:
  extends: .playrunner
  rules:
    - if: $CI_PIPELINE_SOURCE == "trigger" && $PLAYRUNNER_WEBHOOK
  script:
    - playrunner review --provider claude --no-sandbox --post --event "$TRIGGER_PAYLOAD"

---
# Add to .gitlab-ci.yml. Set the CI/CD variables PLAYRUNNER_PACKAGE (a wheel's URL) and
# ANTHROPIC_API_KEY (masked).
review:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  interruptible: true
  before_script:
    - pip install "${PLAYRUNNER_PACKAGE:?set the variable PLAYRUNNER_PACKAGE}"
  script:
    - git fetch origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - playrunner review --base FETCH_HEAD --provider claude --format codequality > code-quality.json
  artifacts:
    when: always
    reports:
      codequality: code-quality.json

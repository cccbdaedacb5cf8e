"""The documentation of the review module. Its action plugin does the work."""

DOCUMENTATION = r"""
module: review
short_description: Review code with playrunner
version_added: 0.1.0
author:
  - The playrunner contributors
description:
  - Reviews commits, branches, pull requests or a whole organisation with the C(playrunner) binary
    on the control node, and shows every standing finding.
  - Each of the review's variables may be a variable of the play or an argument of this task. An
    argument outranks a variable. C(playrunner variables) lists them all; the common ones follow.
  - On C(localhost), the C(review_shard) values of all inventory hosts are the shards to review, so
    that the slices of an AAP job share a sweep.
  - Credentials come from the environment, such as E(ANTHROPIC_API_KEY) and E(GITHUB_TOKEN).
  - The task fails when C(playrunner review) would exit with anything but 0.
options:
  review_type:
    description: What to review.
    type: str
    choices: [pr, branch, commit]
  review_targets:
    description: Pull requests, as URLs or as C(org/repo/N).
    type: list
    elements: str
  review_orgs:
    description: URLs of organisations whose open pull requests are all reviewed.
    type: list
    elements: str
  repo_path:
    description: The repository of a commit.
    type: path
  commit_sha:
    description: The commit, or the range C(BASE..TIP).
    type: str
  agent_family:
    description: The model provider, or C(rules) for the built-in rules alone.
    type: str
  fail_on_regressions:
    description: Whether a Critical or Major finding fails the task.
    type: bool
  post_results:
    description: Whether to post the review on the pull request.
    type: bool
attributes:
  action:
    description: Runs on the control node, whatever the task's host.
    support: full
  check_mode:
    description: Reviews as usual, model calls included, and never posts.
    support: full
  diff_mode:
    description: Shows no differences.
    support: none
"""

EXAMPLES = r"""
- name: Review a pull request and post the result
  playrunner.core.review:
    review_targets:
      - https://github.com/example/app/pull/12
    post_results: true

- name: Review a commit, with a key from a vault
  playrunner.core.review:
    review_type: commit
    repo_path: "{{ playbook_dir }}"
  environment:
    ANTHROPIC_API_KEY: "{{ vault_anthropic_key }}"
  register: review
"""

RETURN = r"""
plaibook_ci:
  description:
    - The outcome, with each target's verdict, score and comments.
    - It is also published as the job's artifact of the same name.
  returned: always
  type: dict
last_run:
  description: The content of C(last_run.json), without the reports' text.
  returned: when the review started
  type: dict
"""

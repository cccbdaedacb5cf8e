---
# No question has a default, since one would outrank the template's variable.
_controller_questions:
  - variable: review_targets
    question_name: Pull requests
    question_description: URLs, one on each line
    type: textarea
    max: 65536
  - variable: review_orgs
    question_name: Organisations
    question_description: URLs, one on each line. All their open pull requests are reviewed
    type: textarea
    max: 65536
  - variable: fix_issue
    question_name: Bug report
    question_description: The URL of an issue to fix, in place of a pull request's findings
    type: text
    max: 2048
  - variable: post_results
    question_name: Post the results on the forge?
    type: multiplechoice
    choices: ["no", "yes"]
  - variable: fail_on_regressions
    question_name: Fail on a blocking finding?
    type: multiplechoice
    choices: ["no", "yes"]
  - variable: review_max_cost_usd
    question_name: Most to spend on the model, in US dollars
    question_description: For each slice, in a sweep
    type: text
    max: 16
  - variable: review_extra_notes
    question_name: Notes for the reviewer
    type: textarea
    max: 8192

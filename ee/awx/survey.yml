---
survey:
  name: Code review
  description: What to review
  spec:
    - variable: review_targets
      question_name: Pull requests
      question_description: URLs, one on each line
      type: textarea
      required: false
      max: 65536
    - variable: review_orgs
      question_name: Organisations
      question_description: URLs, one on each line. All their open pull requests are reviewed
      type: textarea
      required: false
      max: 65536
    - variable: post_results
      question_name: Post each review on its pull request?
      type: multiplechoice
      required: false
      choices: ["no", "yes"]
      default: "no"
    - variable: review_max_cost_usd
      question_name: Most to spend on the model, in US dollars
      question_description: Blank for no limit
      type: text
      required: false
      max: 16
    - variable: review_extra_notes
      question_name: Notes for the reviewer
      type: textarea
      required: false
      max: 8192

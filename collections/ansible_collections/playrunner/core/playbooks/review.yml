---
- name: Review
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Review the targets
      playrunner.core.review:

---
- name: Fix
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Review the targets, and fix what stands
      playrunner.core.review:
        review_fix: true

---
# Sets up reviews on an AWX or AAP controller, from a checkout. The link `collections` beside this
# file is how Ansible finds the role. Its variables are described in docs/aap.md.
- name: Set up playrunner on the controller
  hosts: localhost
  gather_facts: false
  roles:
    - playrunner.core.controller

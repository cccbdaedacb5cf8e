---
# The job before each approval of a gated workflow. It fails unless there is something to approve.
- name: What is held
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask the controller how the gated job ended
      ansible.builtin.command: playrunner procedure held
      register: playrunner_held
      changed_when: false
      failed_when: false
      check_mode: false

    - name: Stop the workflow, since nothing can be approved
      ansible.builtin.fail:
        msg: "{{ (playrunner_held.stderr or playrunner_held.msg) | regex_replace('^error: ', '') }}"
      when: playrunner_held.rc != 0

    - name: Show what the next approval lets run
      ansible.builtin.debug:
        msg: "{{ playrunner_held.stdout_lines }}"

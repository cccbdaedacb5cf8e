- hosts: one
  gather_facts: false
  tasks:
    - name: Notify
      ansible.builtin.debug:
      changed_when: true
      notify: topic
    - ansible.builtin.meta: flush_handlers
    - name: Notify again
      ansible.builtin.debug:
      changed_when: true
      notify: topic
    - ansible.builtin.include_role:
        name: greet
    - name: Dates, numbers and other text
      ansible.builtin.debug:
        msg: {day: 2020-01-02, big: 123456789012345678901234567890, text: "é😀\e[K", 1: one}
    - name: Old loop
      ansible.builtin.debug:
      with_items: [a]
    - name: Empty loop
      ansible.builtin.debug:
      loop: []
    - name: Undefined
      ansible.builtin.debug:
        msg: "{{ nothing }}"
      ignore_errors: true
    - name: Secret failure
      ansible.builtin.fail:
        msg: "{{ 'hunter' ~ 2 }}"
      no_log: true
      ignore_errors: true
    - name: Secret diff
      ansible.builtin.copy:
        content: "{{ 'hunter' ~ 2 }}"
        dest: secret
      check_mode: true
      diff: true
      no_log: true
    - name: Warning
      ansible.builtin.add_host:
        name: added
        groups: added
    - ansible.builtin.meta: end_host
      when: false
  handlers:
    - name: Twice
      ansible.builtin.debug:
      listen: topic

- hosts: one,two
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - ansible.builtin.fail:
      run_once: true

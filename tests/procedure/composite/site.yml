# Every effect is a line added to $work/effects, so one that is repeated or lost shows.
- name: Prepare
  hosts: one
  gather_facts: true
  gather_subset: ["!all", "!min", date_time]
  pre_tasks:
    - name: Choose values that no second run would
      ansible.builtin.set_fact:
        lucky: "{{ 999999999 | random }}"
        ports: { 80: http }
    - name: Load variables that are templates
      ansible.builtin.include_vars: more.yml
    - name: Read text that looks like a template, with a lookup that has an effect
      ansible.builtin.command: cat {{ lookup('pipe', 'echo lookup >> ' ~ effects ~ '; echo hostile.txt') }}
      register: hostile
      changed_when: false
    - name: Note the values
      ansible.builtin.shell: echo {{ lucky }} {{ ansible_facts.date_time.iso8601_micro }} >> {{ work }}/values
      changed_when: true
  roles:
    - web
  tasks:
    - name: Recover
      block:
        - name: Break
          ansible.builtin.shell: echo break >> {{ effects }}; echo why; exit 3
          register: broken
          changed_when: true
      rescue:
        - name: Mend
          ansible.builtin.shell: echo mend {{ broken.rc }} {{ broken.stdout_lines[0] }} {{ greeting }} >> {{ effects }}
          changed_when: true
      always:
        - name: Add a host
          ansible.builtin.add_host:
            name: three
            groups: late
    - name: Never
      ansible.builtin.shell: echo never >> {{ effects }}
      changed_when: true
      when: broken.rc == 0

- name: Wait
  hosts: late
  gather_facts: false
  tasks:
    - name: Retry
      ansible.builtin.shell: echo try >> {{ effects }}; grep -c try {{ effects }}
      register: tries
      until: tries.stdout == "2"
      delay: 0
      changed_when: true
    - name: In the background
      ansible.builtin.shell: echo async >> {{ effects }}
      async: 600
      poll: 1
      changed_when: true
    - name: Use the first play's values
      ansible.builtin.shell: >-
        echo {{ first.lucky }} {{ first.ansible_facts.date_time.iso8601_micro }} >> {{ work }}/values;
        echo {{ first.ports[80] }} {{ first.hostile.stdout | quote }} >> {{ effects }}
      vars:
        first: "{{ hostvars.one }}"
      changed_when: true
      no_log: true

- name: Roll
  hosts: web
  gather_facts: false
  serial: 1
  strategy: free
  tasks:
    - name: Include for each
      ansible.builtin.include_tasks: included.yml
      loop: [x]

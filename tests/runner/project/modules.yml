- name: Modules
  hosts: one
  gather_subset: ["!all", "!min", env]
  vars_prompt:
    - name: colour
      prompt: Colour
  tasks:
    - name: Prompted and vaulted
      ansible.builtin.debug:
        # From ansible-core 2.22 on, the values themselves would be redacted.
        msg: "Both arrived: {{ colour == 'teal' and vaulted == 'treasure' }}"
    - name: Async
      ansible.builtin.command: /bin/true
      async: 100
      poll: 1
    - name: Over SSH
      ansible.builtin.raw: echo over ssh
      delegate_to: remote
    - name: Last
      ansible.builtin.command: /bin/false

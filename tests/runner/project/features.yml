- name: Results
  hosts: one
  gather_facts: false
  tasks:
    - name: Loop
      ansible.builtin.debug:
        msg: "{{ item }}"
      loop: [a, b, c]
      when: item != 'b'
      changed_when: true
      notify: Handler
    - name: Skipped
      ansible.builtin.fail:
      when: false
    - name: Ignored loop
      ansible.builtin.fail:
      loop: [a]
      ignore_errors: true
    - name: Guarded
      block:
        - name: Fails
          ansible.builtin.fail:
      rescue:
        - name: Rescue
          ansible.builtin.include_tasks: included.yml
    - name: Secret
      ansible.builtin.debug:
        msg: "{{ 'hunter' ~ 2 }}"
      changed_when: true
      no_log: true
    - name: Secret loop
      ansible.builtin.debug:
        msg: "{{ item }}"
      loop: ["{{ 'hunter' ~ 2 }}"]
      no_log: true
    - name: Retried
      ansible.builtin.fail:
      register: tried
      until: false
      retries: 1
      delay: 0
      ignore_errors: true
    - name: Host variables
      ansible.builtin.debug:
        msg: "{{ item.inventory_hostname }}"
      loop: "{{ ansible_play_hosts | map('extract', hostvars) }}"
      loop_control:
        label: host
    - name: Delegated
      ansible.builtin.debug:
      delegate_to: two
    - name: Diff in check mode
      ansible.builtin.lineinfile:
        path: included.yml
        line: "# more"
      check_mode: true
      diff: true
    - name: Artifacts
      ansible.builtin.set_stats:
        data: {answer: 42}
  handlers:
    - name: Handler
      ansible.builtin.debug:

- name: Serial
  hosts: one,two
  serial: 1
  gather_facts: false
  roles: [greet]

- name: Free
  hosts: two
  strategy: free
  gather_facts: false
  tasks:
    - ansible.builtin.debug:

- hosts: nobody
  gather_facts: false

- name: Unreachable
  hosts: down
  gather_facts: false
  tasks:
    - name: Ping
      ansible.builtin.ping:

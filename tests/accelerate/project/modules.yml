- hosts: all
  vars:
    work: /srv/work
    listen: 8080
    secret: hunter2
  gather_facts: false
  handlers:
    - name: Handler
      command: id -un
      become: true
  tasks:
    - name: Facts
      setup:
        gather_subset: ["!all", "!min", user, distribution, python, pkg_mgr]
    - name: Directory
      file: {path: "{{ work }}/etc", state: directory, mode: "0750"}
    - name: Template
      template: {src: service.conf.j2, dest: "{{ work }}/etc/service.conf"}
      become: true
      notify: Handler
    - name: Tree
      copy: {src: tree/, dest: "{{ work }}/tree", mode: preserve}
    - name: Diff
      copy: {content: "other\n", dest: "{{ work }}/etc/service.conf"}
      check_mode: true
      diff: true
    - name: Lines
      lineinfile: {path: "{{ work }}/lines", line: "{{ item }}", create: true}
      loop: [a, a]
    - name: As another user
      copy: {content: mine, dest: "{{ work }}/app.txt"}
      become: true
      become_user: app
    - name: Fetch
      fetch: {src: "{{ work }}/lines", dest: fetched/}
    - name: Environment
      shell: env -u SUDO_COMMAND | grep -v ^SSH_C | sed 's,pts/.*,,' | sort; umask; id; echo > /dev/tty
      environment: {PLAIN: "it's \"$x\"\n é", EMPTY: ""}
      become: "{{ item }}"
      ignore_errors: true
      loop: [false, true]
    - name: Probe
      probe:
      loop: [1, 2]
    - name: Read at start
      probe:
      environment: {PYTHONPATH: /srv/work/tree, LC_ALL: C, PYTHONUTF8: "0", TMPDIR: /var/tmp}
    - name: Unclosed file
      probe: {do: leave_open, name: "{{ work }}/unclosed"}
    - name: Warning
      probe: {do: warn}
    - name: Misbehaving
      probe: {do: "{{ item }}", name: "3"}
      loop: [raise, die, exit]
      ignore_errors: true
    - name: Hidden
      command: "false {{ secret }}"
      no_log: true
      ignore_errors: true
    - name: Raw
      raw: echo raw
    - name: Script
      script: hello.sh argument
      become: true
    - name: Not Python
      in_shell:
    - name: Async
      command: echo later
      async: 600
      poll: 1

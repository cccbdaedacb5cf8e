- name: Restart
  ansible.builtin.shell: echo restart >> {{ effects }}
  listen: configured
  changed_when: true

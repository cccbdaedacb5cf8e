- name: Configure
  ansible.builtin.template:
    src: web.conf.j2
    dest: "{{ work }}/web.conf"
    mode: "0644"
  notify: configured
- name: Loop over equal items
  ansible.builtin.shell: echo item {{ item }} >> {{ effects }}
  loop: [a, a]
  changed_when: true

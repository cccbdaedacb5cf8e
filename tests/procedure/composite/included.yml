- name: Included
  ansible.builtin.shell: echo included {{ inventory_hostname }} {{ item }} >> {{ effects }}
  changed_when: true

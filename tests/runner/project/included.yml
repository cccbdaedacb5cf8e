- name: Included
  ansible.builtin.debug:
    msg: included

- name: Greet
  ansible.builtin.debug:
    msg: "{{ greeting | default('hello') }} é😀"

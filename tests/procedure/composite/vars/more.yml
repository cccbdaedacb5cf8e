greeting: "hello {{ inventory_hostname }}"

- hosts: localhost
  gather_facts: false
  tasks:
    - name: Prepare
      raw: echo prepare >> /srv/work/effects; echo v7
      register: version
    - name: Deploy
      raw: echo deploy {{ version.stdout | trim }} >> /srv/work/effects

- hosts: all
  gather_facts: false
  tasks:
    - name: Missing
      probe: {do: import, name: greeting}
      become: true
      ignore_errors: true
    - name: Install, from a Python that must respawn
      apt: {deb: /srv/greeting.deb}
      become: true
      vars: {ansible_python_interpreter: /opt/venv/bin/python}
      register: installed
      no_log: true
    - name: Installed
      probe: {do: import, name: greeting}
      become: true
    - name: Make a user site directory
      shell: >-
        site=$(python3 -m site --user-site); mkdir -p $site; echo 'VALUE = 7' > $site/mine.py
    - name: User site
      probe: {do: import, name: mine}
    - name: Add a group
      shell: groupadd crew; usermod -aG crew root; usermod -aG crew admin
      become: true
    - name: Root's groups
      command: id -nG
      become: true
    - name: Groups on the old connection
      command: id -nG
    - name: Edit /etc/environment
      shell: echo SITE=north >> /etc/environment
      become: true
    - meta: reset_connection
    - name: Groups on a new connection
      command: id -nG
    - name: Edit .bashrc
      lineinfile: {path: ~/.bashrc, line: "export COLOUR=$(cat ~/colour 2>&-)-ish", insertbefore: BOF}
    - name: Colour
      shell: echo $COLOUR; echo {{ item }} > ~/colour
      loop: [teal, red]
    - name: Site
      shell: echo $SITE
    - name: Be the user
      command: id -un
      become: true
      become_user: app
    - name: Remove the user
      user: {name: app, state: absent}
      become: true
    - name: Give up sudo
      file: {path: /etc/sudoers.d/test, state: absent}
      become: true
    - name: No longer root
      command: id -un
      become: true
      ignore_errors: true

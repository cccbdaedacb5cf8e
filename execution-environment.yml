---
# Build it with ee/build, which also takes another base or a ready binary.
version: 3

images:
  base_image:
    name: registry.access.redhat.com/ubi9/ubi:latest

build_arg_defaults:
  # Keeps ansible-builder from calling dnf, which not every base has. prepare-base cleans up.
  PKGMGR_PRESERVE_CACHE: always

dependencies:
  python_interpreter:
    python_path: /usr/local/bin/ee-python
  ansible_core:
    package_pip: ansible-core==2.19.15
  # The library stays importable, for playbooks and tools that use it.
  ansible_runner:
    package_pip: ansible-runner==2.4.3

options:
  skip_pip_install: true
  tags:
    - localhost/playrunner-ee:latest
  container_init:
    package_pip: dumb-init==1.2.5.post1
    entrypoint: '["/opt/builder/bin/entrypoint", "dumb-init"]'
    cmd: '["bash"]'

additional_build_files:
  - src: ee/prepare-base
    dest: base
  - src: target/dist/playrunner
    dest: playrunner/opt/playrunner/bin
  - src: collections/ansible_collections/playrunner/core
    dest: playrunner/usr/share/ansible/collections/ansible_collections/playrunner/core

additional_build_steps:
  prepend_base:
    - COPY _build/base/prepare-base /output/prepare-base
    - RUN bash /output/prepare-base
  append_final:
    - COPY _build/playrunner/ /
    # Any uid must be able to unpack a job in /runner.
    - RUN /opt/playrunner/bin/playrunner link /opt/playrunner/bin && chmod 1777 /runner
    # A warning from the entrypoint would land in the pod's log, and AWX would fail the job.
    - ENV PATH=/opt/playrunner/bin:$PATH EP_ON_ERROR=ignore

---
name: Checks

"on":
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The tests install Debian's packages as root, and start sandboxes and containers that must
    # see the tests' own files and loopback ports. So the job has its own Docker engine.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
      volumes: [/var/lib/docker]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-version: 2.9.0-0
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Prepare the machine
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -qqy docker.io python3-pip python3-venv
          dockerd > /var/log/dockerd.log 2>&1 &
          timeout 60 sh -c 'until docker version; do sleep 1; done'
      - run: .ci/run

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-version: 2.9.0-0
          init-shell: none
      - name: Check the dependencies against RustSec's advisories
        run: |
          bin=$(python3 tests/support/tools.py conda cargo-deny)
          "$bin/cargo-deny" --locked check advisories

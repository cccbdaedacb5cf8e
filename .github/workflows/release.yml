---
name: Release

"on":
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/checks.yml

  wheel:
    needs: checks
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # maturin refuses a binary that needs a newer glibc than this, and UBI 9 has 2.34.
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: "2_28"
          args: --profile dist --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  release:
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Install the wheel and the builders
        run: |
          bin=$(python3 tests/support/tools.py venv ee)
          "$bin/pip" install dist/*x86_64.whl
          echo "$bin" >> "$GITHUB_PATH"
      - name: Check the tag
        run: test "$(playrunner --version)" = "playrunner ${GITHUB_REF_NAME#v}"
      - name: Build the collection
        run: ansible-galaxy collection build --output-path dist collections/ansible_collections/playrunner/core
      - name: Write the shell completions
        run: |
          for shell in bash zsh fish; do
            playrunner completions "$shell" > "dist/playrunner.$shell"
          done
      - name: Build the execution environment
        run: |
          ee/build --binary "$(command -v playrunner)" --container-runtime docker
          docker run --rm localhost/playrunner-ee:latest ansible-runner worker --worker-info
          docker save localhost/playrunner-ee:latest | gzip > dist/playrunner-ee-x86_64.tar.gz
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum -- * > ../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS

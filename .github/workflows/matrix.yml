name: matrix

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  tests:
    name: Lean ${{ matrix.lean }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest]
        lean: [4.24.0, 4.25.0, 4.26.0, 4.27.0, 4.28.0, 4.29.0, 4.30.0, 4.31.0, 4.32.2, 4.33.0, 4.33.1,
               4.34.1, 4.35.0, 4.36.0, 4.37.0-rc1]
        include:
          - { os: macos-latest, lean: 4.27.0 }
          - { os: macos-latest, lean: 4.33.1 }
          - { os: macos-latest, lean: 4.36.0 }
    env:
      TEST_LEAN_VERSION: ${{ matrix.lean }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install Lean
        run: |
          curl -sSfL https://raw.githubusercontent.com/leanprover/elan/master/elan-init.sh |
            sh -s -- -y --no-modify-path --default-toolchain "leanprover/lean4:v$TEST_LEAN_VERSION"
          # A project with no lean-toolchain takes the first Lean on PATH.
          echo "$("$HOME/.elan/bin/lean" --print-prefix)/bin" >> "$GITHUB_PATH"
      - run: pip install -e '.[dev]'
      - name: Say which engine serves
        run: lean-mcp doctor
      - run: lean-mcp demo
      - run: pytest -n 3

  old:
    name: Lean ${{ matrix.lean }} is refused
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        lean: [4.9.0, 4.15.0, 4.19.0]
    env:
      OLD_LEAN: leanprover/lean4:v${{ matrix.lean }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make it elan's default, so that it has to be asked for its version
        run: |
          curl -sSfL https://raw.githubusercontent.com/leanprover/elan/master/elan-init.sh |
            sh -s -- -y --no-modify-path --default-toolchain "$OLD_LEAN"
          "$HOME/.elan/bin/lean" --version
      - run: pip install .
      - run: |
          status=0
          lean-mcp doctor > said.txt || status=$?
          cat said.txt
          test "$status" = 1
          grep -q "is too old" said.txt

  windows:
    name: Windows itself is refused
    runs-on: windows-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: lean-mcp --help
      - name: A command points to WSL
        run: |
          status=0
          lean-mcp doctor 2> said.txt || status=$?
          cat said.txt
          test "$status" = 2
          grep -q "WSL 2" said.txt

  wsl:
    name: The demo in WSL 2
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: Vampire/setup-wsl@v6
        with:
          distribution: Ubuntu-24.04
          wsl-version: 2
          additional-packages: git python3-venv
      - shell: wsl-bash {0}
        run: |
          python3 -m venv ~/venv
          ~/venv/bin/pip install .
          cd ~
          ~/venv/bin/lean-mcp doctor
          ~/venv/bin/lean-mcp demo

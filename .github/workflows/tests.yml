# This workflow passes actionlint, but it has not been run on GitHub. The tests have been run only
# on Linux.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade test takes the first release from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - run: python -m venv .venv && .venv/bin/pip install -qc requirements.lock -e '.[dev]'

      # The real Claude Code and Codex run in user namespaces, which Ubuntu restricts by default.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
        if: runner.os == 'Linux'
      # A test skips, with its reason, where it lacks the public data, PostgreSQL or a browser.
      - run: .venv/bin/pytest

      - name: Lint
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          .venv/bin/ruff check .
          .venv/bin/ruff format --check .
          .venv/bin/mypy
          .venv/bin/lint-imports

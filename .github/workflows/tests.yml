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

      # A test skips, with its reason, where it lacks the public data, PostgreSQL or a browser.
      - name: Test on Linux
        if: runner.os == 'Linux'
        # The real Claude Code and Codex run in user namespaces, which Ubuntu restricts by default.
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          .venv/bin/pytest
      - name: Test on macOS
        if: runner.os == 'macOS'
        # Two tests need a file whose name is not UTF-8, and one needs O_TMPFILE. macOS has neither.
        run: >-
          .venv/bin/pytest -k 'not (test_odd_files_and_settings_give_an_answer
          or test_odd_files_are_archived or test_a_killed_restore_leaves_no_text_behind)'

      - name: Lint
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          .venv/bin/ruff check .
          .venv/bin/ruff format --check .
          .venv/bin/mypy
          .venv/bin/lint-imports

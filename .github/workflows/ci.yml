name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    # A .deb installs on systems at least as new as the one that built it.
    container:
      image: debian:12
      options: --init
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3 python3-venv
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # The upgrade tests run an earlier release.
      - run: git config --global --add safe.directory '*' # The checkout is the runner's, and the tests run as root.
      - run: .ci/run
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: Linux
          path: dist/*.deb
          if-no-files-found: error

  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-latest
            tests: tests
            programs: build/frozen/Keyspan.app/Contents/MacOS
            checks: tests/packaging/check_programs.py
          - system: windows-latest
            # The rest of the suite takes POSIX paths, signals and terminals for granted.
            tests: tests/config tests/stored tests/journeys/test_{connecting,refreshing,revoking,bad_input}.py
            programs: build\frozen\keyspan
            checks: tests/packaging/check_programs.py tests/packaging/windows/check_*.py
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    env:
      PYTHONUTF8: "1"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # The upgrade tests run an earlier release.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install --upgrade pip && python -m pip install -c scripts/constraints.txt -e . --group dev
      - name: Test
        # Without CI, a test that needs a Linux program skips.
        run: CI='' python -m pytest --numprocesses auto ${{ matrix.tests }}

      - name: Import the Apple credentials, if there are any
        if: github.ref_type == 'tag' && runner.os == 'macOS' && vars.APPLE_SIGNING_IDENTITY != ''
        run: packaging/macos/import-credentials && echo "KEYSPAN_SIGNING_IDENTITY=$IDENTITY" >>"$GITHUB_ENV"
        env:
          IDENTITY: ${{ vars.APPLE_SIGNING_IDENTITY }}
          APPLE_CERTIFICATE: ${{ secrets.APPLE_CERTIFICATE }}
          APPLE_CERTIFICATE_PASSWORD: ${{ secrets.APPLE_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_APP_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
      - name: Build the installer, and check the programs in it
        run: |
          python packaging/build
          python -m pytest -p tests.packaging.frozen ${{ matrix.checks }}
        env:
          KEYSPAN_TEST_BIN: ${{ matrix.programs }}
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ runner.os }}
          path: |
            dist/*.dmg
            dist/*.msi
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [linux, others]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        run: |
          sha256sum -- * >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}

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
      - run: apt-get install --yes --no-install-recommends bzip2 # For the next step.
      - uses: mamba-org/setup-micromamba@v2 # The build collects licence texts with it.
        with:
          init-shell: none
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
            checks: tests/packaging/dmg/check_package.py
          - system: windows-latest
            # The rest of the suite takes POSIX paths, signals and terminals for granted.
            tests: tests/config tests/stored tests/journeys/test_{connecting,refreshing,revoking,bad_input}.py
            checks: tests/packaging/windows/check_*.py tests/packaging/msi/check_package.py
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
      - uses: mamba-org/setup-micromamba@v2 # The build collects licence texts with it.
        with:
          init-shell: none
      - name: Build the installer
        run: python packaging/build

      - name: Install the DMG, and give the user an unlocked keychain
        if: runner.os == 'macOS'
        run: |
          hdiutil attach -nobrowse -readonly -mountpoint "$RUNNER_TEMP/image" dist/*.dmg
          ditto "$RUNNER_TEMP/image/Keyspan.app" /Applications/Keyspan.app
          hdiutil detach "$RUNNER_TEMP/image"
          echo "KEYSPAN_TEST_BIN=/Applications/Keyspan.app/Contents/MacOS" >>"$GITHUB_ENV"
          security create-keychain -p test "$RUNNER_TEMP/test.keychain-db"
          security set-keychain-settings "$RUNNER_TEMP/test.keychain-db"
          security list-keychains -d user -s "$RUNNER_TEMP/test.keychain-db"
          security default-keychain -s "$RUNNER_TEMP/test.keychain-db"
      - name: Install the MSI
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $done = Start-Process msiexec -Wait -PassThru -ArgumentList /i, (Resolve-Path dist\*.msi), /qn
          if ($done.ExitCode) { throw "msiexec ended with $($done.ExitCode)" }
          "KEYSPAN_TEST_BIN=$env:LOCALAPPDATA\Programs\Keyspan" >>$env:GITHUB_ENV
      - name: Check the installed programs, with the real keychain, resolver and trust store
        run: python -m pytest -p tests.packaging.frozen tests/packaging/check_*.py ${{ matrix.checks }}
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

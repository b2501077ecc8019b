name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", environments: lint scripts types py311 oldest}
          - {python: "3.12", environments: py312 peers}
          - {python: "3.13", environments: py313}
          - {python: "3.14", environments: py314}
          - {python: "3.13", environments: conda}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.environments == 'conda'
        uses: mamba-org/setup-micromamba@v2
      - name: Allow user namespaces, so that both sandbox levels are tested
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.environments }}

  containers:
    name: Harbor and TIRA, with real containers
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: # .ci/engine needs Debian and root, and a volume to keep its images on
      image: python:3.12-bookworm
      options: --privileged --init
      volumes: [/var/tmp]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run engine

name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # Weekly, to learn of a dependency that breaks a lesson before a learner does.
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  course:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        stages: [check lessons slow, containers, cluster, long]
    env:
      # NVIDIA's image does not fit on a runner twice, in Docker and in kind.
      BASES: ${{ matrix.stages == 'cluster' && 'stand-in' || 'real' }}
      STAGES: ${{ matrix.stages }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Make room for the images
        if: matrix.stages == 'containers' || matrix.stages == 'cluster'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - run: sudo apt-get update -qq
      - name: Start kind, and build the stand-in bases
        if: matrix.stages == 'cluster'
        run: |
          sudo apt-get install -y -qq debootstrap debian-archive-keyring
          sudo MAMBA_EXE="$RUNNER_TEMP/bin/micromamba" docker/stand-in-bases
          kind create cluster --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 3m
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"
          echo "TRITONLAB_LOAD_IMAGE=kind load docker-image" >>"$GITHUB_ENV"
      - run: xargs .ci/run <<<"$STAGES"
      - name: Check the links to Triton's documentation
        if: matrix.stages == 'long'
        run: .venv/bin/python .ci/check_upstream_links.py

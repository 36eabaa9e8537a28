# Started by hand only, because it installs a community build of vLLM: see docs/vllm.md.
name: Extras

on: workflow_dispatch

permissions:
  contents: read

jobs:
  extras:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: sudo apt-get update -qq
      - run: .ci/run extras

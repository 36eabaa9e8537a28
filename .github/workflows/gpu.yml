# NOT YET RUN: the project has had no GPU runner.
# It needs a self-hosted runner labelled `gpu`, with Docker, the NVIDIA Container Toolkit and a
# GPU of 16 GB. Started by hand only, so that no stranger's pull request runs on that machine.
name: GPU lessons (not yet run)

on: workflow_dispatch

permissions:
  contents: read

concurrency: gpu

jobs:
  lessons:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 300
    env:
      COMPOSE_PROJECT_NAME: tritonlab-ci
      COMPOSE_PROFILES: fastertransformer
      TRACK: gpu
    steps:
      - uses: actions/checkout@v4
      - run: nvidia-smi
      - run: docker compose up --build --detach --wait
      - name: Every lesson on the gpu track, with its answers
        run: docker compose exec -T lab-ft tritonlab run all --solutions
      - if: failure()
        run: docker compose logs triton fastertransformer
      - if: always()
        run: docker compose down

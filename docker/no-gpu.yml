# The whole stack on a host with no GPU, such as an instructor's laptop:
#
#   docker compose -f docker-compose.yml -f docker/no-gpu.yml up

x-small-models: &small-models
  environment: { TRITONLAB_TRACK: "${TRACK:-cpu}" }

services:
  prepare: *small-models
  weights: *small-models
  lab: *small-models
  triton:
    deploy: !reset null
    # Only a GPU needs pinned memory, and not every engine may raise memlock.
    ulimits: !override { stack: 67108864 }

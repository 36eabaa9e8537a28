# The stack's own Triton image in place of each engine's, which needs a GPU to be of any use.
x-no-engine: &no-engine
  image: ${COMPOSE_PROJECT_NAME}-triton:26.07
  pull_policy: never

services:
  fastertransformer:
    <<: *no-engine
    build: !reset null
    deploy: !reset null
    ulimits: !reset null
  tensorrt-llm:
    <<: *no-engine
    deploy: !reset null
    ulimits: !reset null
  phi-2:
    <<: *no-engine
    deploy: !reset null
    ulimits: !reset null
  vllm:
    <<: *no-engine
    deploy: !reset null
    ulimits: !reset null

#!/bin/sh
# For lesson 12: made up, and faulty on purpose. Do not run it.

docker run --detach --name llm --gpus all --shm-size 2g --volume "$PWD:/work" \
  nvcr.io/nvidia/tritonserver:25.06-trtllm-python-py3 sleep infinity

docker exec llm python3 /app/scripts/launch_triton_server.py \
  --world_size 1 --model_repo /work/model_repository

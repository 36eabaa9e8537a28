#!/bin/sh
# For lesson 12: made up, and faulty on purpose. Do not run it.

python3 /app/examples/phi/convert_checkpoint.py \
  --model_dir /work/phi-2 --output_dir /work/checkpoint \
  --dtype float16 --tp_size 2

trtllm-build --checkpoint_dir /work/checkpoint --output_dir /work/engine \
  --gemm_plugin auto --max_batch_size 8 --max_seq_len 2048 --tp_size 2

# NVIDIA's image, with the packages that the course's models import. It has no tritonlab.
ARG TRITON_TAG=26.07
FROM nvcr.io/nvidia/tritonserver:${TRITON_TAG}-py3

# fastText is published only as source, and torch.compile needs a compiler too.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ python3-dev \
    && rm -rf /var/lib/apt/lists/*
ARG TORCH_INDEX=
COPY triton-requirements.txt /tmp/
RUN pip install --no-cache-dir ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} \
        -r /tmp/triton-requirements.txt

# CTranslate2 opens libcublas.so.12, which the CUDA 13 images lack. Kept apart from PyTorch's own.
RUN pip install --no-cache-dir --no-deps --target /opt/cublas-12 'nvidia-cublas-cu12==12.9.*'
COPY --chmod=755 guarded /usr/local/bin/

ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH}:/opt/cublas-12/nvidia/cublas/lib \
    USER=triton-server \
    HOME=/tmp \
    TRITONLAB_CACHE=/weights/tritonlab \
    HF_HOME=/weights/huggingface \
    HF_HUB_OFFLINE=1
USER 1000:1000

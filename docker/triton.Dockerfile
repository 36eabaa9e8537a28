# NVIDIA's image, with the packages that the course's models import. It has no tritonlab.
ARG TRITON_TAG=26.07
ARG TRITON_BASE=nvcr.io/nvidia/tritonserver:${TRITON_TAG}-py3
FROM ${TRITON_BASE}

ARG TORCH_INDEX=
COPY docker/guarded docker/triton-requirements.txt locks/pip.txt /tmp/course/
# fastText is published only as source, and torch.compile needs a compiler too.
# CTranslate2 opens libcublas.so.12, which the CUDA 13 images lack. Kept apart from PyTorch's own.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ python3-dev \
    && pip install --no-cache-dir ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} \
        --requirement /tmp/course/triton-requirements.txt --constraint /tmp/course/pip.txt \
    && pip install --no-cache-dir --no-deps --target /opt/cublas-12 'nvidia-cublas-cu12==12.9.*' \
    && install -m 755 /tmp/course/guarded /usr/local/bin/ \
    && rm -rf /var/lib/apt/lists/* /tmp/course

ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH}:/opt/cublas-12/nvidia/cublas/lib \
    USER=triton-server \
    HOME=/tmp \
    TRITONLAB_CACHE=/weights/tritonlab \
    HF_HOME=/weights/huggingface \
    HF_HUB_OFFLINE=1
USER 1000:1000

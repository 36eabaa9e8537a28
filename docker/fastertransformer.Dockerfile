# Triton with the FasterTransformer backend, which no official image has. Both repositories are at
# their last commits, and 23.05 is the Triton that they were last built with.
# This Triton has published flaws that let a caller run code: never publish its ports.
ARG FT_BASE=nvcr.io/nvidia/tritonserver:23.05-py3
FROM ${FT_BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential git libb64-dev libz-dev \
        python3-dev rapidjson-dev \
    && rm -rf /var/lib/apt/lists/* \
    && pip3 install --no-cache-dir cmake==3.24.3

WORKDIR /build
RUN git clone https://github.com/NVIDIA/FasterTransformer.git engine \
    && git -C engine checkout df4a7534860137e060e18d2ebf019906120ea204 \
    && git -C engine submodule update --init 3rdparty/cutlass \
    && git clone https://github.com/triton-inference-server/fastertransformer_backend.git backend \
    && git -C backend checkout c6936c39be6fc57c161db34cfe5c45d1bef81ee2

ARG FT_GPUS=75,80,86,89,90
ENV CUDAFLAGS="-include stdio.h"
# The engine takes Triton's headers from ../repo-core-src, so CMake must fetch them beside it.
RUN cmake -S backend -B made \
        -D CMAKE_BUILD_TYPE=Release -D CMAKE_INSTALL_PREFIX=/opt/tritonserver \
        -D FT_DIR=/build/engine -D FETCHCONTENT_BASE_DIR=/build \
        -D SM="$FT_GPUS" -D ENABLE_FP8=OFF \
        -D TRITON_COMMON_REPO_TAG=r23.05 -D TRITON_CORE_REPO_TAG=r23.05 \
        -D TRITON_BACKEND_REPO_TAG=r23.05 \
    && cmake --build made --target install --parallel "$(nproc)"

ENV NCCL_LAUNCH_MODE=GROUP HOME=/tmp
WORKDIR /tmp
USER 1000:1000

# The course, set up by the same ./lab as on a laptop. It runs JupyterLab, the hub and each seat.
FROM mambaorg/micromamba:2.3.2 AS micromamba
FROM prom/prometheus:v3.5.0 AS prometheus

FROM ubuntu:24.04
COPY --from=prometheus /bin/promtool /usr/local/bin/promtool
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
# g++ is for torch.compile, in lesson 08.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl g++ \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/tritonlab
# A new volume takes its folder's permissions, and the user's id is not known yet.
RUN PIP_NO_CACHE_DIR=1 MAMBA_ROOT_PREFIX=/tmp/mamba /opt/tritonlab/lab --help \
    && rm -rf /tmp/mamba \
    && chmod -R a+rX /opt/tritonlab \
    && install -d -m 777 /home/learner /weights /shared

ENV PATH=/opt/tritonlab/.venv/bin:$PATH \
    LANG=C.UTF-8 \
    SHELL=/bin/bash \
    USER=learner \
    HOME=/home/learner \
    TRITONLAB_WORKSPACE=/home/learner/workspace \
    TRITONLAB_CACHE=/weights/tritonlab \
    HF_HOME=/weights/huggingface
USER 1000:1000
WORKDIR /home/learner

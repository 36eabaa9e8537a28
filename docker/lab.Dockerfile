# The course, set up by the same ./lab as on a laptop. It runs JupyterLab, the hub and each seat.
ARG LAB_BASE=ubuntu:24.04
ARG MICROMAMBA_BASE=mambaorg/micromamba:2.3.2
ARG PROMETHEUS_BASE=prom/prometheus:v3.5.0
FROM ${MICROMAMBA_BASE} AS micromamba
FROM ${PROMETHEUS_BASE} AS prometheus

# Readable by any user, whatever the checkout's permissions.
FROM ${LAB_BASE} AS course
COPY . /opt/tritonlab
RUN chmod -R a+rX /opt/tritonlab

FROM ${LAB_BASE}
COPY --from=prometheus /bin/promtool /usr/local/bin/promtool
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
# g++ is for torch.compile, in lesson 08.
# A new volume takes its folder's permissions, and the user's id is not known yet.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl g++ \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 777 /home/learner /weights /shared

ENV PATH=/opt/tritonlab/.venv/bin:$PATH \
    LANG=C.UTF-8 \
    SHELL=/bin/bash \
    USER=learner \
    HOME=/home/learner \
    TRITONLAB_WORKSPACE=/home/learner/workspace \
    TRITONLAB_CACHE=/weights/tritonlab \
    HF_HOME=/weights/huggingface
WORKDIR /home/learner

# The environment first, with an empty package, so that an edit to a lesson does not rebuild it.
COPY --from=course /opt/tritonlab/lab /opt/tritonlab/pyproject.toml /opt/tritonlab/
COPY --from=course /opt/tritonlab/locks /opt/tritonlab/locks
RUN cd /opt/tritonlab \
    && mkdir -p src/tritonlab && touch README.md LICENSE src/tritonlab/__main__.py \
    && HOME=/tmp/home MAMBA_ROOT_PREFIX=/tmp/home/mamba PIP_NO_CACHE_DIR=1 bash lab \
    && rm -rf /tmp/home

COPY --from=course /opt/tritonlab /opt/tritonlab
USER 1000:1000

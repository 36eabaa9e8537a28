ARG TRITON_BASE=nvcr.io/nvidia/tritonserver:26.07-py3
FROM ${TRITON_BASE}

COPY models/upper /models

CMD tritonserver --model-repository=/models

# The callers' image. It starts from the model's, for the request in /health.
ARG MODEL_IMAGE
FROM ${MODEL_IMAGE}
USER root
RUN pip install --no-cache-dir --target /client 'tritonclient[grpc]==2.51.0' 'numpy<2' 'protobuf<5'
COPY --chown=1000 callers.py /client/
USER 1000:1000

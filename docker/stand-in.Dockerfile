# What docker/stand-in-bases builds. Each stage has only what our own files use of the real image.

FROM tritonlab-stand-in-debian AS micromamba
COPY micromamba /bin/micromamba

# The server is conda-forge's, since Debian's cannot find pods. promtool is Debian's: unpacked,
# since installing the package would bring in an init system.
FROM micromamba AS prometheus
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && cd /tmp && apt-get download prometheus \
    && dpkg --fsys-tarfile prometheus_*.deb | tar -x -C / ./usr/bin/promtool \
    && micromamba create --yes --quiet --root-prefix /tmp/mamba --prefix /tmp/prometheus \
        --override-channels -c conda-forge prometheus=2.34 \
    && install /tmp/prometheus/bin/prometheus /usr/bin/ \
    && rm -rf /var/lib/apt/lists/* /tmp/* \
    && install -d -o nobody /prometheus
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]

FROM micromamba AS traefik
RUN micromamba create --yes --quiet --root-prefix /tmp/mamba --prefix /tmp/traefik \
        --override-channels -c conda-forge traefik=3.7.1 \
    && install /tmp/traefik/bin/traefik /usr/local/bin/ \
    && rm -rf /tmp/mamba /tmp/traefik

# Python 3.12, as in NVIDIA's image.
FROM micromamba AS server
ENV PATH=/opt/python/bin:$PATH
RUN micromamba create --yes --quiet --root-prefix /tmp/mamba --prefix /opt/python \
        --override-channels -c conda-forge python=3.12 numpy=1.26 pip \
    && rm -rf /tmp/mamba \
    && pip install --no-cache-dir --no-deps --target /opt/wheel nvidia-pytriton==0.7.0 \
    && ln -s /opt/wheel/pytriton/tritonserver /opt/tritonserver \
    && cd /opt/tritonserver \
    && install python_backend_stubs/3.12/triton_python_backend_stub backends/python/ \
    && printf '%s\n' '#!/bin/sh' \
        'export LD_LIBRARY_PATH=/opt/python/lib:/opt/wheel/nvidia_pytriton.libs' \
        'exec /opt/tritonserver/bin/tritonserver "$@"' >/usr/local/bin/tritonserver \
    && chmod 755 /usr/local/bin/tritonserver bin/tritonserver

# For `./lab package`: NVIDIA's image has an ONNX Runtime backend, and no PyTorch for Python.
FROM server AS triton-slim
# With some storage drivers, each step of a later build takes time for every file in the image.
RUN pip install --no-cache-dir onnxruntime==1.32.0 'numpy<2' \
    && rm -rf /usr/share/doc /usr/share/man /usr/share/locale /usr/share/zoneinfo \
        /opt/python/share /opt/python/include /opt/python/lib/python3.12/site-packages/numpy/*/tests
ENV ORT_DISABLE_TELEMETRY=1
COPY backends/onnxruntime /opt/tritonserver/backends/onnxruntime
COPY backends/stand_in /opt/tritonserver/backends/python/stand_in

# For the compose stack. PyTorch is here so that pip does not fetch a CUDA build.
FROM server AS triton
RUN micromamba install --yes --quiet --root-prefix /tmp/mamba --prefix /opt/python \
        --override-channels -c conda-forge numpy=1.26 pytorch-cpu=2.13 \
    && rm -rf /tmp/mamba

# docker compose up                  Triton on a GPU, with JupyterLab and Prometheus
# docker compose -f docker-compose.yml -f docker/no-gpu.yml up    the same, with no GPU
# docker compose --profile grafana up    the first, with Grafana and a dashboard too
# docker compose --profile cpu up    JupyterLab alone, with no GPU: for macOS and Windows
# docker compose --profile fastertransformer up    the first, with that engine too; or `gptj`
# docker compose --profile tensorrt-llm up         TensorRT-LLM and JupyterLab; `phi-2` for two GPUs
# docker compose --profile vllm up   vLLM and JupyterLab
# ./lab class up                     the `class` profile: JupyterHub in place of JupyterLab
#
# Settings are in .env.example, and the manual is docs/compose.md. It needs Compose 2.26.
# The profile "" is the one in force when none is named. So naming one, such as an engine's,
# starts only the services that list it.
name: tritonlab

x-user: &user "${LAB_UID:-1000}:${LAB_GID:-1000}"

x-course: &course
  image: ${COMPOSE_PROJECT_NAME}-course
  pull_policy: never
  platform: linux/amd64
  user: *user
  init: true
  entrypoint: [bash, /opt/tritonlab/docker/own-volumes]

# One service in each profile builds that image, since Compose would build it once for each.
x-build-course: &build-course
  context: .
  dockerfile: docker/lab.Dockerfile
  args:
    LAB_BASE: ${LAB_BASE:-ubuntu:24.04}
    MICROMAMBA_BASE: ${MICROMAMBA_BASE:-mambaorg/micromamba:2.3.2}
    PROMETHEUS_BASE: &prometheus-image ${PROMETHEUS_BASE:-prom/prometheus:v3.5.0}

x-needs-triton: &needs-triton
  weights: { condition: service_completed_successfully }
  triton: { condition: service_healthy }

x-jupyterlab: &jupyterlab
  <<: *course
  # It makes a new token at each start, and prints the link: so its port is the host's.
  command: [tritonlab, start, --ip=0.0.0.0, "--port=${JUPYTER_PORT:-8888}", --no-browser]
  ports: ["127.0.0.1:${JUPYTER_PORT:-8888}:${JUPYTER_PORT:-8888}"]
  shm_size: 1gb
  volumes: ["home:/home/learner", "weights:/weights"]
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:${JUPYTER_PORT:-8888}/api"]
    interval: 5s
    start_period: 15m

# No ports: this old Triton has published flaws, so only the stack's containers may reach it.
x-fastertransformer: &fastertransformer
  build:
    context: docker
    dockerfile: fastertransformer.Dockerfile
    args:
      FT_BASE: ${FT_BASE:-nvcr.io/nvidia/tritonserver:23.05-py3}
      FT_GPUS: ${FT_GPUS:-75,80,86,89,90}
  user: *user
  command: [tritonserver, --model-repository=/models]
  shm_size: 1gb
  ulimits: { memlock: -1 }
  deploy:
    resources:
      reservations:
        # One: the backend refuses to see more GPUs than it uses.
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/v2/health/ready"]
    interval: 5s
    start_period: 15m

# No ports, for the same reason.
x-tensorrt-llm: &tensorrt-llm
  image: ${TRTLLM_BASE:-nvcr.io/nvidia/tritonserver:25.04-trtllm-python-py3}
  user: *user
  init: true
  working_dir: /tmp
  environment: { HOME: /tmp, USER: learner }
  volumes:
    - weights:/weights
    - ./engines/tensorrt_llm:/course/engines/tensorrt_llm:ro
    - ./configs:/course/configs:ro
  shm_size: 2gb
  ulimits: { memlock: -1, stack: 67108864 }
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/v2/health/ready"]
    interval: 5s
    start_period: 45m # the first start downloads and builds
  depends_on:
    weights-cpu: { condition: service_completed_successfully }

services:
  # Refuses a misspelt CONFIG_NAME, then writes Triton's repository and the instructor's key.
  prepare:
    <<: *course
    profiles: ["", gpu, class, fastertransformer, grafana]
    build: *build-course
    command: [tritonlab, share, /shared, --prepare-only, "--config-name=${CONFIG_NAME:-default}"]
    environment: { TRITONLAB_TRACK: "${TRACK:-gpu}" }
    volumes: ["weights:/weights", "shared:/shared"]

  # Gets the rest of what the lessons need.
  weights:
    <<: *course
    profiles: ["", gpu, class, fastertransformer, grafana]
    command: [tritonlab, fetch]
    environment: { TRITONLAB_TRACK: "${TRACK:-gpu}" }
    volumes: ["weights:/weights"]
    depends_on:
      prepare: { condition: service_completed_successfully }

  triton:
    profiles: ["", gpu, class, fastertransformer, grafana]
    image: ${COMPOSE_PROJECT_NAME}-triton:${TRITON_TAG:-26.07}
    pull_policy: never
    build:
      context: .
      dockerfile: docker/triton.Dockerfile
      args:
        TRITON_TAG: ${TRITON_TAG:-26.07}
        TRITON_BASE: ${TRITON_BASE:-nvcr.io/nvidia/tritonserver:${TRITON_TAG:-26.07}-py3}
        TORCH_INDEX: ${TORCH_INDEX:-}
    user: *user
    init: true
    command:
      - guarded
      - /shared/guard-options
      - tritonserver
      - --model-repository=/shared/shared-models
      - --model-config-name=${CONFIG_NAME:-default}
      - --model-control-mode=explicit
      - --load-model=*
      - --disable-auto-complete-config # or each Python model would be imported twice
      - --metrics-config=summary_latencies=true # percentiles, for the alert and the dashboard
    ports:
      - 127.0.0.1:${TRITON_HTTP_PORT:-8000}:8000
      - 127.0.0.1:${TRITON_GRPC_PORT:-8001}:8001
      - 127.0.0.1:${TRITON_METRICS_PORT:-8002}:8002
    volumes: ["weights:/weights:ro", "shared:/shared:ro"]
    shm_size: 2gb # every Python model talks to Triton through /dev/shm
    ulimits: { memlock: -1, stack: 67108864 }
    deploy:
      resources:
        reservations:
          # One: Triton would put a copy of every model on each GPU that it sees.
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/v2/health/ready"]
      interval: 5s
      start_period: 15m
    restart: on-failure:5
    depends_on:
      prepare: { condition: service_completed_successfully }

  prometheus:
    profiles: ["", gpu, class, fastertransformer, grafana]
    image: *prometheus-image
    user: nobody
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./configs/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./configs/alerts.yml:/etc/prometheus/alerts.yml:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s

  # Anyone who reaches the port may look. There is no account, so nobody can change anything.
  grafana:
    profiles: [grafana]
    image: ${GRAFANA_BASE:-grafana/grafana:12.1.0}
    user: *user
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/triton.json
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./configs/grafana.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/triton/files/dashboard.json:/etc/grafana/triton.json:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s

  lab:
    <<: *jupyterlab
    profiles: ["", gpu, grafana]
    environment:
      TRITON_URL: triton:8000
      TRITONLAB_TRACK: ${TRACK:-gpu}
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
    depends_on: *needs-triton

  # Each notebook starts its own Triton, as on a Linux laptop.
  lab-cpu:
    <<: *jupyterlab
    profiles: [cpu]
    build: *build-course
    environment:
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}

  convert-t5: &convert
    <<: *course
    profiles: [fastertransformer]
    command: [tritonlab, convert, google-t5/t5-small, /weights/ft/t5, --force]
    volumes: ["weights:/weights"]

  convert-gpt:
    <<: *convert
    command: [tritonlab, convert, distilbert/distilgpt2, /weights/ft/gpt, --force]

  fastertransformer:
    <<: *fastertransformer
    profiles: [fastertransformer]
    volumes: ["weights:/weights:ro", "./engines/fastertransformer/model_repository:/models:ro"]
    depends_on:
      convert-t5: { condition: service_completed_successfully }
      convert-gpt: { condition: service_completed_successfully }

  lab-ft:
    <<: *jupyterlab
    profiles: [fastertransformer]
    environment:
      TRITON_URL: triton:8000
      TRITON_FT_URL: fastertransformer:8000
      TRITONLAB_TRACK: ${TRACK:-gpu}
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
      TRITONLAB_TURNS: /tmp/turns # one queue, because the two servers share a GPU
    depends_on:
      <<: *needs-triton
      fastertransformer: { condition: service_healthy }

  convert-gptj:
    <<: *convert
    profiles: [gptj]
    build: *build-course
    command: [/opt/tritonlab/engines/fastertransformer/convert-gptj, /weights/ft/gptj]

  gptj:
    <<: *fastertransformer
    profiles: [gptj]
    volumes: ["weights:/weights:ro", "./engines/fastertransformer/gptj_repository:/models:ro"]
    depends_on:
      convert-gptj: { condition: service_completed_successfully }

  lab-gptj:
    <<: *jupyterlab
    profiles: [gptj]
    environment:
      TRITON_FT_URL: gptj:8000
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
    depends_on:
      gptj: { condition: service_healthy }

  # The lessons' small models. It also gives a new volume the permissions that the engine needs.
  weights-cpu:
    <<: *convert
    profiles: [tensorrt-llm, phi-2, vllm]
    build: *build-course
    command: [tritonlab, fetch, --track=cpu]

  tensorrt-llm:
    <<: *tensorrt-llm
    profiles: [tensorrt-llm]
    command: [python3, /course/engines/tensorrt_llm/launch.py, small]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  lab-trtllm:
    <<: *jupyterlab
    profiles: [tensorrt-llm]
    environment:
      TRITON_TRTLLM_URL: tensorrt-llm:8000
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
    depends_on:
      tensorrt-llm: { condition: service_healthy }

  phi-2:
    <<: *tensorrt-llm
    profiles: [phi-2]
    command: [python3, /course/engines/tensorrt_llm/launch.py, phi-2]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 2, capabilities: [gpu] }]

  lab-phi-2:
    <<: *jupyterlab
    profiles: [phi-2]
    environment:
      TRITON_TRTLLM_URL: phi-2:8000
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
    depends_on:
      phi-2: { condition: service_healthy }

  # No ports: it asks for no key, so only the stack's containers may reach it.
  vllm:
    profiles: [vllm]
    image: ${VLLM_BASE:-nvcr.io/nvidia/tritonserver:26.07-vllm-python-py3}
    user: *user
    init: true
    command: [tritonserver, --model-repository=/models]
    working_dir: /tmp
    environment:
      HOME: /tmp
      USER: learner # PyTorch asks for the user's name, and the image has none for this id
      HF_HOME: /weights/huggingface
      VLLM_NO_USAGE_STATS: "1"
    volumes: ["weights:/weights", "./engines/vllm/model_repository:/models:ro"]
    shm_size: 2gb
    ulimits: { memlock: -1, stack: 67108864 }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/v2/health/ready"]
      interval: 5s
      start_period: 15m
    depends_on:
      weights-cpu: { condition: service_completed_successfully }

  lab-vllm:
    <<: *jupyterlab
    profiles: [vllm]
    environment:
      TRITON_VLLM_URL: vllm:8000
      TRITONLAB_QUICK: ${TRITONLAB_QUICK:-}
    depends_on:
      vllm: { condition: service_healthy }

  # Start this one with ./lab class up, which makes the seats and sets the CLASS_ variables.
  hub:
    <<: *course
    profiles: [class]
    user: ${CLASS_USER:-1000:1000} # the instructor, who owns the class's folder
    command: [jupyterhub, -f, /opt/tritonlab/configs/jupyterhub_config.py]
    working_dir: /class/hub
    group_add: ["${DOCKER_GID:-999}"]
    environment:
      TRITON_URL: triton:8000
      TRITONLAB_CLASS: /class
      TRITONLAB_TURNS: /turns # in each seat
      CLASS_FOLDER: ${CLASS_FOLDER:-}
      SEAT_IMAGE: ${COMPOSE_PROJECT_NAME}-course
      SEAT_NETWORK: ${COMPOSE_PROJECT_NAME}_default
      SEAT_WEIGHTS: ${COMPOSE_PROJECT_NAME}_weights
    ports:
      - ${CLASS_ADDRESS:-127.0.0.1}:${CLASS_PORT:-8080}:8000
      - 127.0.0.1:${CLASS_API_PORT:-8081}:8081
    volumes:
      - { type: bind, source: "${CLASS_FOLDER:-./classroom}", target: /class }
      - { type: bind, source: /var/run/docker.sock, target: /var/run/docker.sock }
      - weights:/weights:ro
    # Give up on a dead seat's address after about 10 s, not two minutes. Until then its learner
    # cannot reload, as the requests that wait take all six of the browser's connections.
    sysctls: { net.ipv4.tcp_syn_retries: 2 }
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8081/hub/health"]
      interval: 5s
      start_period: 2m
    restart: on-failure:5 # seats run on meanwhile, and the new hub finds them
    stop_grace_period: 2m # it stops every seat first
    depends_on: *needs-triton

volumes:
  weights:
  shared:
  home:

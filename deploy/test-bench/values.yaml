callersImage: "" # built from the Dockerfile beside this file
prometheusImage: prom/prometheus:v3.5.0
rules: "" # the chart triton's alerts, as `helm template` prints them

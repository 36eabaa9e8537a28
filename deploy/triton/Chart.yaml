apiVersion: v2
name: triton
description: NVIDIA Triton Inference Server for any model repository, with updates that drop no request
version: 1.1.0
appVersion: "26.07"
kubeVersion: ">=1.30.0-0" # for preStop's sleep

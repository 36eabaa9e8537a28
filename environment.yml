# What conda does better than pip: Python itself and the compiled packages.
# Every other dependency is listed once, in pyproject.toml.
# ./lab installs from locks/, so after a change to either file, run locks/refresh.
name: tritonlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # the geventhttpclient that tritonclient pins has no wheel for 3.12
  - numpy=1.26
  - pytorch-cpu=2.13
  - mpmath=1.3  # PyTorch needs sympy, whose PyPI build refuses later ones
  - fasttext=0.9.2
  - llama.cpp=9222=cpu*  # engines/llama_cpp/ declares this build's C structures
  - configurable-http-proxy=5.2  # JupyterHub's front door, for ./lab class
  - kubernetes-helm=4.2  # lesson 21 renders the chart, even with no cluster
  # For the tests.
  - docker-compose=5.5
  - prometheus=2.34
  - actionlint=1.7
  - shellcheck=0.11
  - pip
  - pip:
      - --editable .[test]

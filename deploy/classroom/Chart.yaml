apiVersion: v2
name: classroom
description: JupyterHub with a pod for each seat, and the queue for load tests. `./lab class up --kubernetes` installs it.
version: 1.0.0
kubeVersion: ">=1.30.0-0"

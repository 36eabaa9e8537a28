apiVersion: v2
name: test-bench
description: Callers and a Prometheus, to try the chart triton with. For lesson 21 and the tests.
version: 1.0.0

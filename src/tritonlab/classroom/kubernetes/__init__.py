"""A class on Kubernetes: the chart deploy/classroom, beside deploy/triton."""

"""`./lab package`, and what lessons 20 and 21 need to run an image and a chart."""

from tritonlab.shipping.cluster import Cluster
from tritonlab.shipping.docker import Docker
from tritonlab.shipping.dockerfile import as_process
from tritonlab.shipping.terminal import Terminal

__all__ = ["Cluster", "Docker", "Terminal", "as_process"]

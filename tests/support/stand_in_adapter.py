"""Stands in for prometheus-adapter, of which no build is to be had without an image registry.

It runs the chart's own query on the real Prometheus, and gives the result to the real autoscaler.
"""

import json
import os
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

API, METRIC = "custom.metrics.k8s.io/v1beta2", os.environ["METRIC"]


def values():
    query = urlencode({"query": os.environ["QUERY"]})
    with urlopen(f"http://test-bench-prometheus:9090/api/v1/query?{query}") as response:
        return [
            {
                "describedObject": {"kind": "Pod", "name": series["metric"]["pod"]},
                "metric": {"name": METRIC},
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
                "value": f"{round(float(series['value'][1]) * 1000)}m",
            }
            for series in json.load(response)["data"]["result"]
        ]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        if path == f"/apis/{API}":
            resource = {"name": f"pods/{METRIC}", "kind": "MetricValueList", "verbs": ["get"]}
            body = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": API}
            body["resources"] = [resource | {"namespaced": True}]
        elif path.endswith(f"/{METRIC}"):
            body = {"kind": "MetricValueList", "apiVersion": API, "items": values()}
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server, tls = ThreadingHTTPServer(("", 8443), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/adapter/certificate.pem", "/adapter/key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()

"""Call a running Triton over gRPC."""

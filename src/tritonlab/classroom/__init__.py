"""A workshop on JupyterHub: seats, the shared server, and the instructor's commands."""

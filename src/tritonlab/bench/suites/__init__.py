"""What `./lab bench` runs on the course's own models."""

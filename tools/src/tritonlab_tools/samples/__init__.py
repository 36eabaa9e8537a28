"""Requests for any model."""

"""Run and record lessons."""

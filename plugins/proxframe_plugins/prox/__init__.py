"""Penalties and constraints, one a file."""

"""Momentum schemes, one a file."""

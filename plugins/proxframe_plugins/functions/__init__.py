"""Objectives with no data matrix, one a file."""

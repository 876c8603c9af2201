"""Restart rules, one a file."""

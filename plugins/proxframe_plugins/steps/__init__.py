"""Step rules, one a file."""

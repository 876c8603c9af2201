"""Mirror maps, one a file."""

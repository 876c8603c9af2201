"""The public functions, one a file, and the steps from their arguments to a run that they share."""

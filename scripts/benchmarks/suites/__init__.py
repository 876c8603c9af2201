"""One suite a file, found by its name.

A suite has a docstring and `cases()`, which yields a `Race` or a `Figure` for each case and builds nothing. If it
generates its data, it is `cases(seed)`. It may set GEOMETRIC_MEAN, a target for the ratios of all its races, and
RANKED, to list them from the worst ratio to the best at the end; and ON_REQUEST, to run only
when it is named. `finish()`, if it has one, runs after its cases.
"""

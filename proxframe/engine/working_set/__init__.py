"""Proximal Newton steps on a working set: the `newton` and `coordinate` methods.

run.py is the outer loop. planner.py picks a set, less what screening.py rules out, and forms.py one of the
subproblems in `engine/quadratic`. watch.py notices when cycling is too slow. predictor.py serves paths.
"""

"""Proximal Newton steps on a working set: the machinery of the `newton` and `coordinate` methods.

run.py is the outer loop. planner.py picks a set (selection.py, screening.py) and, by costs.py, a subproblem: the
quadratic model of f on the set, held as a Gram matrix, as columns with a residual, or as Hessian products. The
first two are minimised with g by cycle.py, sped up by face.py and extrapolation.py. When watch.py finds that
too slow, root_subproblem.py and rounds.py take over. predictor.py serves paths.
"""

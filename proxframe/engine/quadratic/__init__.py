"""Quadratic models of f on a set of coordinates (selection.py), for the Newton methods and the certificates.

A subproblem holds one as a Gram matrix, as columns with a residual (which coupled_form.py extends to the softmax), or
as Hessian products; costs.py prices each. minimiser.py minimises the first two with g, by cycle.py or block_cycle.py
and face.py. root_subproblem.py and rounds.py serve where that is too slow, and newton_system.py where there is no g to
minimise with.
"""

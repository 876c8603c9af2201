"""Proximal Newton steps on a working set: the machinery of the `newton` and `coordinate` methods.

run.py is the outer loop. It picks a set (selection.py), builds a quadratic model of f on it (gram_form.py or
residual_form.py), and minimises that model plus g (cycle.py, sped up by face.py and extrapolation.py).
"""

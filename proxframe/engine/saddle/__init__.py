"""Saddle-point solvers for non-smooth losses and composite terms, and certificates from their dual points."""

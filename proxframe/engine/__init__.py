"""The loops, the objective that they reach the data through, the certificates and the driver."""

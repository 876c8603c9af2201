"""Bregman proxes: one file for each mirror, with a class for each prox that it pairs with."""

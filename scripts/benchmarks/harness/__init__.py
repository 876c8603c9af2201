"""Runs the suites by one timing rule, keeps what need not be found twice, and reports."""

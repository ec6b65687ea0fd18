"""The learners. `NAME.py` holds an algorithm's parameters, and `NAME_kernel.py` its compiled steps.

A kernel is imported only when a trial starts, so that planning a sweep does not load Numba.
"""

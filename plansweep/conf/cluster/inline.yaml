# This process alone.
kind: inline
workers: null
time_limit: null

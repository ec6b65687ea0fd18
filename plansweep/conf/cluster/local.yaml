# A Ray of its own, on loopback. A run of one unit does without.
kind: local
workers: null
gpu: false
time_limit: null

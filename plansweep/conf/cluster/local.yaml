# A Ray of its own, on loopback. A short run does without.
kind: local
workers: null
gpu: false
time_limit: null

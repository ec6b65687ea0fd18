# A running Ray cluster, of which this machine is a node.
kind: ray
address: ${oc.env:RAY_ADDRESS,null}
workers: null
gpu: false
time_limit: null

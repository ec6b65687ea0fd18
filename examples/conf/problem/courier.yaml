# A shortest path: walk or cycle along a line of stops.
_target_: courier.courier
stops: 8
fall: 0.1

# For efe and agents: a robot whose sensor is sharp near a beacon.
_target_: beacon.beacon
position: [2.0, 1.0]
blur: 0.5

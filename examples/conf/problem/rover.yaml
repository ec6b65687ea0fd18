# A simulator of your own: RockSample in plain Python.
_target_: rover.rover
compiled: true

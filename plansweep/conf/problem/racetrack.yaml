# A simulator: drive a slipping car to the finish, on our own track or on a file in ZMDP's format.
_target_: plansweep.problems.simulators.racetrack
path: null
slip: null
wind: null
horizon: null
gamma: null

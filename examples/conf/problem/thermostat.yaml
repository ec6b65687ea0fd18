# For exhaustive: hold a temperature with few switches of a heater.
_target_: thermostat.thermostat
target: 21.0
switch_cost: 1.5

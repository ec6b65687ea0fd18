# A POMDP simulator on a line: find out where you are in the light, then stop at 0.
_target_: plansweep.problems.simulators.light_dark
mean: 2.0
spread: 3.0
light: 5.0
gamma: 0.9

# For efe: an agent on a line that can detour to a cue to learn where its goal is.
_target_: plansweep.problems.gaussian.cue_maze
n_actions: 5
action_min: -2.0
action_max: 2.0
cue_position: 1.0
cue_width: 1.2
cue_noise: 0.02
believed_goal: -3.0
goal_precision: 0.6
true_state: null

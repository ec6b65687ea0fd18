# Your own function, as a trial. Give its solver._target_=module.name, and +solver.KEY=VALUE.
_target_: ???

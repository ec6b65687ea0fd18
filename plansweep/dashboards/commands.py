"""The arguments of `plansweep report` and `plansweep dashboard`."""

from plansweep.arguments import Commands


def add_commands(commands: Commands) -> None:
    """Each parser's `handler` takes the options, and returns whether it succeeded."""

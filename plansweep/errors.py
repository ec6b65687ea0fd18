"""The errors that plansweep raises on purpose."""


class InputError(ValueError):
    """A config, file or argument is wrong. The message names it and says what would be right."""


class IncompleteEnumerationError(RuntimeError):
    """The shards of a search do not prove that every policy was scored exactly once."""


class StoreError(RuntimeError):
    """The result folder cannot be written, or one of its files cannot be read."""


class ClusterError(RuntimeError):
    """A run lost its cluster. What had finished is stored."""


class UnboundedError(InputError):
    """With a discount of 1, some state has no finite total reward."""


class ImpossibleObservationError(ValueError):
    """No state that a belief allows can give the observation that it is to be updated with."""


class NoPlanError(RuntimeError):
    """A selector was asked for an action, but no plan has a finite score."""

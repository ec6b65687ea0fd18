"""Small simulators as a user would write them."""

from plansweep.problems.simulators import Simulator, integer, normal, uniform


class Tiger:
    """The state is the tiger's side. Action 0 listens, and action 1 + side opens that door."""

    def __init__(self, accuracy=0.85):
        self.accuracy = accuracy

    def start(self, stream):
        return integer(stream, 2)

    def step(self, side, action, stream):
        if action == 0:
            return side, -1.0, False, side if uniform(stream) < self.accuracy else 1 - side
        return self.start(stream), -100.0 if action == 1 + side else 10.0, False, integer(stream, 2)


class WeighedTiger(Tiger):
    def likelihood(self, side, action, heard):
        return 0.5 if action else self.accuracy if heard == side else 1 - self.accuracy


def toy_tiger(dynamics=None, **options):
    return Simulator(dynamics or Tiger(), actions=3, gamma=0.95, value_bound=200, **options)


class Ladder:
    """Climb (1) to the top for a prize, or take a small one (0) at once, except on rung 1."""

    def __init__(self, top=4):
        self.top = top

    def start(self, stream):
        return 0

    def legal(self, rung, action):
        return action == 1 or rung != 1

    def step(self, rung, action, stream):
        assert self.legal(rung, action)
        if action == 0:
            return rung, 1.0, True
        return rung + 1, 5.0 * (rung + 1 == self.top), rung + 1 == self.top


def ladder(top=4):
    return Simulator(Ladder(top), actions=["take", "climb"], value_bound=5)


class Drift:
    """The state is (position, steps). Pushing is noisy, and the end pays -|position|."""

    def start(self, stream):
        return 2.0, 0

    def step(self, state, action, stream):
        position, steps = state[0] + action - 1 + 0.1 * normal(stream), state[1] + 1
        return (position, steps), -abs(position) if steps == 3 else 0.0, steps == 3


def drift(compiled=False):
    return Simulator(Drift(), actions=3, compiled=compiled)

"""A user's learner that says, and scores, whatever it is configured to."""

from toy_learners import Eastward


class Named(Eastward):
    def __init__(self, told=None, tag=None, complaint=None, score=None):
        self.told, self.complaint, self.score = told, complaint, score

    def start(self, setup):
        if self.complaint and setup.seed == 0:
            raise ValueError(self.complaint)
        return super().start(setup)

    def learn(self, trajectory):
        if self.score is not None:
            self.setup.record("score", self.score, lower_is_better=True)

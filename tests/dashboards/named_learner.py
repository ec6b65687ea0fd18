"""A user's learner that says whatever it is configured to."""

from toy_learners import Eastward


class Named(Eastward):
    def __init__(self, told=None, tag=None, complaint=None):
        self.told, self.complaint = told, complaint

    def start(self, setup):
        if self.complaint and setup.seed == 0:
            raise ValueError(self.complaint)
        return super().start(setup)

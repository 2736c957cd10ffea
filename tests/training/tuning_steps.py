"""Counts the steps that tune a backbone, and interrupts them as a user would."""

from lqc_guard.training import optimising, tuning

STEPS_PER_SAVE = 2


class TuningSteps:
    def __init__(self, monkeypatch):
        monkeypatch.setattr(optimising, "_CHECKPOINT_STEPS", STEPS_PER_SAVE)
        monkeypatch.setattr(tuning, "optimise", self._optimise)
        self.begin()

    def begin(self, interrupt_after=None):
        self.taken, self._interrupt_after = 0, interrupt_after

    def _optimise(self, parameters, batches, loss, *arguments, **options):
        def counted(batch):
            if self.taken == self._interrupt_after:
                raise KeyboardInterrupt
            self.taken += 1
            return loss(batch)

        optimising.optimise(parameters, batches, counted, *arguments, **options)

"""Learning rates, as in ONNX Runtime's own BERT trainer."""

import math

from runner.tasks.train.messages import Schedule


def learning_rate(schedule: Schedule, step: int) -> float:
    """For the step of this number, from 1. After the last, it stays as it was."""
    mode, warmup = schedule.warmup_mode, schedule.warmup_ratio
    if mode == "None" or schedule.steps is None:
        return schedule.peak
    done = min(step / schedule.steps, 1.0)
    if done < warmup or warmup == 1:
        return schedule.peak * done / warmup
    after_warmup = {
        "Constant": 1.0,
        "Linear": (1 - done) / (1 - warmup),
        "Poly": math.sqrt(1 - done),
        "Cosine": (1 + math.cos(math.pi * done)) / 2,
    }
    return schedule.peak * after_warmup[mode]

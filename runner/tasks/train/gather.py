"""The first preparation step of training: gets the model, and tokenises the text."""

from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.launcher import REFUSED
from runner.models import pretrained
from runner.tasks.train.corpus import tokenise
from runner.tasks.train.messages import DEFAULT_BATCH_SIZE, Gather, default_seq_len
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(Gather, gather, args, error_status=REFUSED)


def gather(order: Gather) -> None:
    cache, corpus = Cache(Path(order.cache)), None
    try:
        checkpoint = pretrained.checkpoint(order.model, cache, order.weights)
        if order.corpus:
            corpus = tokenise(Path(order.corpus), order.model, checkpoint.size.vocab, cache)
    except OSError as error:
        raise RunnerError(f"can't get the model or its text: {error}") from error
    defaults = {
        "precision": "fp32",
        "seq_len": default_seq_len(checkpoint.size),
        "batch_size": DEFAULT_BATCH_SIZE,
        "grad_accumulation": 1,
        "seed": order.default_seed,
    }
    leave_facts({"checkpoint": checkpoint, "corpus": corpus, **defaults})

"""The other side of training.py: Hugging Face's BERT in eager PyTorch, with LAMB in place."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import BertConfig, BertForPreTraining

from runner.tasks.train.messages import Recipe


class TorchTrainer:
    def __init__(self, recipe: Recipe) -> None:
        size, self.recipe, self.updates = recipe.size, recipe, 0
        config = BertConfig(
            vocab_size=size.vocab,
            hidden_size=size.hidden,
            num_hidden_layers=size.layers,
            num_attention_heads=size.heads,
            intermediate_size=size.intermediate,
            max_position_embeddings=size.positions,
            hidden_dropout_prob=recipe.dropout,
            attention_probs_dropout_prob=recipe.dropout,
            pad_token_id=None,  # Or token 0 would get no gradient.
        )
        self.model = BertForPreTraining(config).train()
        self.named = {key.removeprefix("bert."): w for key, w in self.model.named_parameters()}
        self.moments = [(torch.zeros_like(w), torch.zeros_like(w)) for w in self.named.values()]

    def weights(self) -> dict[str, np.ndarray]:
        return {name: w.detach().numpy() for name, w in self.named.items()}

    def gradients(self) -> dict[str, np.ndarray]:
        return {name: w.grad.numpy() for name, w in self.named.items()}

    def step(self, batch: dict[str, np.ndarray], rate: float) -> None:
        self.backward(batch)
        self.update(rate)

    def backward(self, batch: dict[str, np.ndarray]) -> np.ndarray:
        """Returns the logits. As on our side, only masked positions reach the vocabulary."""
        self.model.zero_grad()
        t = {name: torch.from_numpy(values) for name, values in batch.items()}
        out = self.model.bert(t["input_ids"], t["attention_mask"], t["token_type_ids"])
        samples = torch.arange(self.recipe.batch_size)[:, None]
        masked = out.last_hidden_state[samples, t["masked_positions"]].flatten(0, 1)
        logits, follows = self.model.cls(masked, out.pooler_output)
        loss = cross_entropy(logits, t["masked_ids"].flatten())
        (loss + cross_entropy(follows, t["next_sentence"])).backward()
        return logits.detach().numpy()

    @torch.no_grad()
    def update(self, rate: float) -> None:
        self.updates += 1
        torch.nn.utils.clip_grad_norm_(self.named.values(), self.recipe.max_grad_norm)
        for w, (mean, square) in zip(self.named.values(), self.moments, strict=True):
            mean.lerp_(w.grad, 0.1)
            square.mul_(0.999).addcmul_(w.grad, w.grad, value=0.001)
            direction = square.div(1 - 0.999**self.updates).sqrt_().add_(1e-6)
            torch.div(mean, direction, out=direction).div_(1 - 0.9**self.updates)
            trust = 1.0
            if w.ndim > 1:
                direction.add_(w, alpha=self.recipe.weight_decay)
                trust = float(w.norm() / direction.norm())
            w.sub_(direction, alpha=rate * trust)

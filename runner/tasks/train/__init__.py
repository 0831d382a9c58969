"""The task `train`: times BERT's training steps, and records what it learns."""

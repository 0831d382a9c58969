"""The task `infer`: times a model's calls. See docs/inference.md."""

"""A ResNet-50 input pipeline, and the loaders that run it. See docs/dataloader.md."""

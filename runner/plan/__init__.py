"""From overrides to validated jobs. The only room that sees Hydra."""

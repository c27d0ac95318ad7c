"""The training loop, its checkpoints and optimizers. It knows no recipe."""

"""From a corpus to arrays, batches and the training loop."""

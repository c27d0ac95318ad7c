"""Similar patients, explanations and the explorer."""

"""Speed, memory and quality, each measured beside its baseline in one run."""

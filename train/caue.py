#!/usr/bin/env python3
"""Train patient embeddings: `ray job submit -- train/caue.py [OPTIONS]` is `caue train [OPTIONS]`."""

from caue_ehr.cli.train_command import train

if __name__ == "__main__":
    train()

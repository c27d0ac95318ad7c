#!/usr/bin/env python3
"""Score embeddings: `evaluate/embeddings.py [RUN]... [OPTIONS]` is `caue evaluate [RUN]... [OPTIONS]`."""

from caue_ehr.cli.evaluate_command import evaluate

if __name__ == "__main__":
    evaluate()

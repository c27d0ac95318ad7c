#!/usr/bin/env python3
"""Score a normalizer: `evaluate/normalizer.py [OPTIONS]` is `caue concepts score [OPTIONS]`."""

from caue_ehr.cli.concepts_commands import score

if __name__ == "__main__":
    score()

#!/usr/bin/env python3
"""Fit a baseline: `ray job submit -- train/baseline.py NAME [OPTIONS]` is `caue baseline NAME [OPTIONS]`."""

from caue_ehr.cli.baseline_command import baseline

if __name__ == "__main__":
    baseline()

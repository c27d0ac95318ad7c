#!/usr/bin/env python3
"""Search over training settings: `ray job submit -- train/sweep.py [OPTIONS]` is `caue sweep [OPTIONS]`."""

from caue_ehr.cli.sweep_command import sweep

if __name__ == "__main__":
    sweep()

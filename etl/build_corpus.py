#!/usr/bin/env python3
"""Build a corpus: `spark-submit etl/build_corpus.py`, with the options of `caue build`."""

from caue_ehr.cli.build_command import build

if __name__ == "__main__":
    build()

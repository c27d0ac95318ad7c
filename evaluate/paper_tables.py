#!/usr/bin/env python3
"""Make the paper's tables: `ray job submit -- evaluate/paper_tables.py [OPTIONS]` is `caue tables [OPTIONS]`."""

from caue_ehr.cli.tables_command import tables

if __name__ == "__main__":
    tables()

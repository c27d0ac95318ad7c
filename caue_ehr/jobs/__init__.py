"""Whole jobs: training, sweeps, tables and the demo."""

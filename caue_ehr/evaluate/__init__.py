"""Tasks, intervals, tables and the report. Vectors and labels, never a model."""

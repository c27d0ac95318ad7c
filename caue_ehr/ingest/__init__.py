"""Users' files as rows: tables, values, notes, index times and splits."""

"""How outputs are locked, staged, checked and published, and how stored folders are read."""

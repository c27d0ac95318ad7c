"""One web page on loopback: a map, neighbours, and two patients side by side."""

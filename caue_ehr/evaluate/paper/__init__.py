"""Tables 1 to 5 of the CAUE paper, computed on any corpus."""

"""Settings as frozen dataclasses, one file per command, and YAML into them."""

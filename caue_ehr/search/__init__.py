"""Similar patients, and the reasons."""

"""The tagger's steps from text to spans with their concepts."""

"""The ways to make patient vectors, each whole in one folder."""

"""The Spark job that builds a corpus."""

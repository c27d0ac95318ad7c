"""Raw notes to vectors from a saved run, without Spark, Ray or Java."""

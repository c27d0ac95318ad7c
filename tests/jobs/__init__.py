"""A package, so that the Ray head that these tests share ends with the last of them."""

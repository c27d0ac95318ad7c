"""The default recipe: a patient's vector is a weighted sum over its words and concepts."""

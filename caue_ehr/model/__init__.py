"""Encoders, patient vectors and losses. Tensors only."""

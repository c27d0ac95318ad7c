"""What any model reads of a patient, as arrays. It imports no torch."""

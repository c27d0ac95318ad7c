"""One web page on loopback: criteria, reviews, patients' records, neighbours and a map."""

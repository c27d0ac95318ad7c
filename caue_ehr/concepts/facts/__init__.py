"""What a text says of its patient: each concept with one status, and with its value, dose and days."""

"""The methods that CAUE is compared with."""

"""A FHIR bulk export: NDJSON files of R4 resources, under any names."""

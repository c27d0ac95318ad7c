"""A corpus or a cohort as files for a study's own tools."""

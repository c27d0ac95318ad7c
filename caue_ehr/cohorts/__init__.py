"""From the patients who meet criteria to a reviewed cohort, its subgroups and its exports."""

"""From a cohort to a row for each patient, Table 1 and the attrition diagram."""

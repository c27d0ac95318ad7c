"""From a trial's eligibility text to each patient's answers."""

"""Whether the patient has what a mention names: cues, their scopes, and the flags that they set."""

"""What users and agents write: a message's parts, JSON values, and mentions."""

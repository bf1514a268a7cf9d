"""What the two kinds of job, turns and tool calls, have in common."""

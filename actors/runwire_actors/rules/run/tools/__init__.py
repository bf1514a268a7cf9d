"""Tool calls: rounds and their results, and approvals."""

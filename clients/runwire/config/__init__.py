"""What a process takes from its machine: addresses, keys, folders, variables and extras."""

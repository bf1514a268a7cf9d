"""What a process reads from its machine: addresses, key files, folders, environment variables and extras."""

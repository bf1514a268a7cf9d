"""The commands of an operator: keys, tokens, backups and the state of a cluster."""

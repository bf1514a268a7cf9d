"""How the stress runner starts its child processes, gives them orders and hears their messages."""

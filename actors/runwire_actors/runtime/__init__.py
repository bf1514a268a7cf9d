"""Putting the actors together: routing, waking, evicting, recovery and clean-up."""

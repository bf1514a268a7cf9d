"""Bridges to other people's models and frameworks. Each follows its upstream's versions."""

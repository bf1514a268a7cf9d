"""Converts a transcript to the request formats of model providers. No provider's package is needed."""

"""A transcript in the request formats of model providers. These need no provider's package."""

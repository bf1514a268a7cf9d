"""A tool's parameters: the JSON Schema that a model is shown, and the check of the arguments that it writes.

They come from a function's `signature`, or from a `given_schema`.
"""

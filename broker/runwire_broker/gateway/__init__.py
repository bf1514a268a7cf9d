"""The HTTP gateway, through which browsers and other untrusted callers reach runs. It stores nothing.

It is a client of the broker like any other, by `runwire` and `runwire.internal`. A request enters at `app`.
`routing` then has `auth/` identify and authorize its caller and `limits/` admit it, and calls a handler in
`routes/` or `front_ends/` with a `RequestContext`. `streaming/` feeds live readers, and `http/` is plumbing.
"""

"""The HTTP gateway: the outside plane. It reaches runs as any client does, and stores nothing."""

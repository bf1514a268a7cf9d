"""What people do to a conversation: send, edit, regenerate, change the queue, stop, and answer."""

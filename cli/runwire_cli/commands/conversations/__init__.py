"""The commands that read or act on runs."""

"""The writes that grow with a run, each done a chunk at a time: erasing, copying a fork, and indexing."""

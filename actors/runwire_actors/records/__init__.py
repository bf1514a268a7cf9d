"""What is stored: the keys, the types of the values, and the interface of a store."""

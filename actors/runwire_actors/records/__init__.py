"""What is stored, and what actors tell each other: keys, the types of values, and a store's interface."""

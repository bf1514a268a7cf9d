"""The programs that a stress run starts as child processes. The name of a program's module is its role."""

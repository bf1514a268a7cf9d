"""Aids for the demo, the stress test, the benchmarks and the tests. A real broker uses none of them."""

"""The actors that own runs, tabs and the status feed, and the runtime that holds them."""

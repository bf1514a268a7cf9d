"""The graph as a runwire agent."""

import runwire
from benchmarks.rivals.served.graph import graph
from runwire.adapters.langgraph import offer

worker = runwire.Worker(slots=200)
offer(worker, graph, name="chat")

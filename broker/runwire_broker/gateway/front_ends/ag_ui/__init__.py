"""The AG-UI protocol, for front ends such as CopilotKit."""

"""The requests that only ask about a run: its history, one message or file, a send's result, and `why`."""

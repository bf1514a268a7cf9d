"""Routes that speak other projects' protocols, so that those projects' clients work unchanged.

`ai_sdk/` and `ag_ui/` each hold one protocol, and the modules here are what both use. A *prompt* is a user's
message, and its *answer* is all that follows it in the transcript, up to the next prompt.

Each POST streams the chat back, so its route's action is `read`. Its handler then authorizes what the body
asks for: to send, create, answer or stop.
"""

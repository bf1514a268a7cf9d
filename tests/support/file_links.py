"""Finding links to files in a front end's replies, and posting one back."""

import json
import re

MESSAGES = "/ai-sdk/helper/chat/messages"


def links_in(text):
    return [json.loads(found) for found in re.findall(r'"[^"]*/v1/files\?[^"]*"', text)]


def post(front, text, url, *, id="m", chat="chat"):
    source = {"type": "url", "value": url, "mimeType": "image/png"}
    message = {
        "id": id,
        "role": "user",
        "parts": [{"type": "text", "text": text}, {"type": "file", "url": url, "mediaType": "image/png"}],
        "content": [{"type": "text", "text": text}, {"type": "image", "source": source}],
    }
    body = {"id": chat, "threadId": chat, "runId": text, "messages": [message]}
    return {"method": "POST", "url": f"/{front.replace('_', '-')}/helper", "json": body}

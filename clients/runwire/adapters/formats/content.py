"""What a message becomes in any provider's request: text blocks, notes for files, and ids for calls."""

import base64
import hashlib
import ipaddress
import re
from typing import Any

from runwire_protocol.content.parts import BasePart, File, ToolCall, ToolResult
from runwire_protocol.state import Message

Json = dict[str, Any]

IMAGES = {"image/gif", "image/jpeg", "image/png", "image/webp"}
PDF = "application/pdf"
CUT_SHORT = {
    *("length", "max_output_tokens", "max_tokens", "model_context_window_exceeded", "model_length"),
    *("content_filter", "guardrail_intervened", "recitation", "refusal", "safety"),
    *("abort", "error", "insufficient_system_resource"),
}
"""The finish reasons, in lower case, by which providers say that a response is not whole."""

_WEB = re.compile(r"(?i)https?://(?:[\w%:.~-]*@)?([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?(?:[/?#].*)?")
_PUBLIC_IPV6 = ipaddress.ip_network("2000::/3")
_PRIVATE_DOMAINS = (
    "arpa",
    "consul",
    "corp",
    "home",
    "internal",
    "lan",
    "local",
    "localdomain",
    "localhost",
    "svc",
)


def text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def prompt_text(message: Message) -> str:
    """The text of a message in the role `user`. Context is put under the name of its source."""
    if message.role != "context":
        return message.text
    source = message.author or message.agent
    return f"[From {source}]\n{message.text}" if source else f"[Context]\n{message.text}"


def kind_of(file: File) -> str:
    return file.media_type.partition(";")[0].strip().lower()


def in_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def file_as_text(file: File) -> list[Json]:
    """The file itself if it is text, and otherwise a note."""
    kind = kind_of(file)
    if file.data is not None and (kind.startswith("text/") or kind == "application/json"):
        return text_blocks(f"[File: {file.name or kind}]\n{file.data.decode(errors='replace')}")
    return note(file)


def public_link(file: File) -> str | None:
    """A file's address, if it is on the public web. Given another, a server reads its own disk or network."""
    if not (file.url and (found := _WEB.fullmatch(file.url))):
        return None
    host = found[1].lower().removesuffix(".")
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        name, _, ending = host.rpartition(".")
        return file.url if name and ending[:1].isalpha() and ending not in _PRIVATE_DOMAINS else None
    return file.url if address.is_global and (address.version == 4 or address in _PUBLIC_IPV6) else None


def fetchable(file: File) -> str | None:
    """The address to give a server for a file, if there is a safe one."""
    return file.url if (file.url or "").startswith("data:") else public_link(file)


def note(file: File) -> list[Json]:
    about = ", ".join(filter(None, (file.name, file.media_type, public_link(file))))
    return text_blocks(f"[A file that is not shown: {about}]")


def provider_data(part: BasePart) -> Json:
    return part.provider_data if isinstance(part.provider_data, dict) else {}


def call_id(part: ToolCall | ToolResult) -> str:
    """Nine letters and digits, which is the strictest rule that a provider has for ids."""
    id = (part.id if isinstance(part, ToolCall) else part.call_id) or part.provider_id
    return base64.b32encode(hashlib.sha256(str(id).encode()).digest()).decode()[:9]


def call_name(call: ToolCall) -> str:
    """A model can invent a name that its own API refuses, in this request and in every later one."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_"

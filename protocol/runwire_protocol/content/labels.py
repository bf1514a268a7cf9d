"""A run's labels and a message's annotations: two small objects that are changed key by key."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from msgspec import Meta, json

from runwire_protocol.errors import RunwireError

V = TypeVar("V")

MAX_LABELS = 32
KEY_CHARS = 64
LABEL_CHARS = 256
ANNOTATION_BYTES = 4096
"""The most that one message's annotations may take, as JSON."""

Key = Annotated[str, Meta(min_length=1, max_length=KEY_CHARS)]
LabelValue = Annotated[str, Meta(max_length=LABEL_CHARS)]
Labels = Annotated[dict[Key, LabelValue], Meta(max_length=MAX_LABELS)]
LabelChanges = Annotated[dict[Key, LabelValue | None], Meta(max_length=2 * MAX_LABELS)]
Annotations = dict[Key, Any]


def merged_labels(labels: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """Apply changes to a run's labels, or refuse them if there would be too many."""
    merged = _merged(labels, changes)
    if len(merged) > MAX_LABELS:
        raise RunwireError(
            "limit_reached", f"That would make {len(merged)} labels, and a run has at most {MAX_LABELS}."
        )
    return merged


def merged_annotations(annotations: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to a message's annotations, or refuse them if those would be too large."""
    merged = _merged(annotations, changes)
    size = len(json.encode(merged))
    if size > ANNOTATION_BYTES:
        raise RunwireError(
            "too_large", f"The annotations would be {size:,} bytes, and may be {ANNOTATION_BYTES:,}."
        )
    return merged


def _merged(old: Mapping[str, V], changes: Mapping[str, V | None]) -> dict[str, V]:
    """Each change replaces one key's value, and None deletes the key."""
    return {key: value for key, value in {**old, **changes}.items() if value is not None}

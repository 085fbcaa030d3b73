"""A declarative mapping between the keys of a stored document and the attributes of objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .container import Document


@dataclass(frozen=True)
class Schema:
    """How instances of one class are stored.

    `arguments` are passed to the constructor, and `attributes` are set afterwards. Each maps a stored key to
    an attribute name, or to a name and the schema of its value, which can also be a list or None. Renaming an
    attribute changes only the right-hand side, and leaves stored models readable.
    """

    cls: type
    arguments: Mapping[str, str | tuple[str, Schema]]
    attributes: Mapping[str, str | tuple[str, Schema]] = field(default_factory=dict)

    def encode(self, instance: Any) -> Any:
        """Return the document of `instance`."""
        if instance is None:
            return None
        if isinstance(instance, list):
            return [self.encode(item) for item in instance]
        document = {}
        for key, entry in {**self.arguments, **self.attributes}.items():
            if isinstance(entry, str):
                document[key] = getattr(instance, entry)
            else:
                name, schema = entry
                document[key] = schema.encode(getattr(instance, name))
        return document

    def decode(self, document: Any) -> Any:
        """Return the instance that `document` describes."""
        if document is None:
            return None
        if isinstance(document, list):
            return [self.decode(item) for item in document]
        instance = self.cls(**_decode_entries(self.arguments, document))
        for name, value in _decode_entries(self.attributes, document).items():
            setattr(instance, name, value)
        return instance


def _decode_entries(entries: Mapping[str, str | tuple[str, Schema]], document: Document) -> dict[str, Any]:
    values = {}
    for key, entry in entries.items():
        if isinstance(entry, str):
            values[entry] = document[key]
        else:
            name, schema = entry
            values[name] = schema.decode(document[key])
    return values

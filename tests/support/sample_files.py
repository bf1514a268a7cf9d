"""The bytes of small files that really are of their type."""

import base64
import random
import struct
import zlib

MP3 = b"ID3\x04" + bytes(6) + b"\xff\xfb\x90\x64" + bytes(413)
PDF = b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\ntrailer\n<< /Root 1 0 R >>\n%%EOF\n"
WAV = b"RIFF\x24\0\0\0WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000, 1, 8) + b"data\0\0\0\0"
ZIP = b"PK\x05\x06" + bytes(18)


def png(width=1, height=1, *, padding=0):
    """A black image. `padding` is how many bytes of noise to add, in a chunk that readers pass over."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    noise = chunk(b"noIs", random.Random(0).randbytes(padding)) if padding else b""
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    return b"\x89PNG\r\n\x1a\n" + header + noise + pixels + chunk(b"IEND", b"")


PNG = png()


def in_base64(data):
    return base64.b64encode(data).decode()

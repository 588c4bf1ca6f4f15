"""Decodes a graph's stored objects by docs/formats, with none of the product's code."""

import re
from itertools import accumulate
from pathlib import Path

from support.minio import BUCKET

RECORD_HEADER_BYTES = 36
BYTES_PAGE = 1


class Reader:
    def __init__(self, data):
        self.data = data
        self.at = 0

    def take(self, size):
        assert self.at + size <= len(self.data)
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size=1):
        return int.from_bytes(self.take(size), "little")

    def varint(self):
        value = shift = 0
        while (byte := self.number()) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def svarint(self):
        value = self.varint()
        return (value >> 1) ^ -(value & 1)

    def sized(self):
        return self.take(self.varint())

    def extents(self):
        """Each as its offset, size and items."""
        return [[self.varint() for _ in range(5)][:3] for _ in range(self.varint())]

    def packed(self, count):
        base, shift, width = self.svarint(), self.number(), self.number()
        fields = self.number((count * width + 7) // 8)
        return [base + ((fields >> i * width) % (1 << width) << shift) for i in range(count)]

    def words(self, count):
        encoding = self.number()
        if encoding == 0:
            return self.packed(count)
        if encoding == 1:
            return list(accumulate([self.svarint(), *self.packed(count - 1)]))
        dictionary = self.packed(self.number())
        return [dictionary[code] for code in self.packed(count)]


def decompress_lz4(block):
    def length(first):
        more = 255 if first == 15 else 0
        while more == 255:
            more = reader.number()
            first += more
        return first

    reader, plain = Reader(block), bytearray()
    while True:
        token = reader.number()
        plain += reader.take(length(token >> 4))
        if reader.at == len(block):
            return bytes(plain)
        back = reader.number(2)
        for _ in range(length(token & 15) + 4):
            plain.append(plain[-back])


def records(data):
    """The format and the body of records that lie back to back, before any padding."""
    while data.startswith(b"OGLR"):
        size = int.from_bytes(data[12:16], "little")
        reader = Reader(data[RECORD_HEADER_BYTES : size - 1])
        version, plain_size = 1, reader.varint()
        if plain_size > 1 << 32:
            version, plain_size = plain_size - (1 << 32), reader.varint()
        body = reader.data[reader.at :]
        yield version, decompress_lz4(body) if plain_size else body
        data = data[size:]
    assert not data.strip(b"\0")


def record_bodies(data):
    return (body for _, body in records(data))


def entry_marks(objects):
    """Which of "setback" and "hold" some entry of main's log has."""
    logs = (data for key, data in objects.items() if re.fullmatch(r"branches/0/log/\d{12}", key))
    found = set()
    for entry in (Reader(body) for log in logs for version, body in records(log) if version > 1):
        _nonce, _name, _epoch = entry.take(8), entry.sized(), entry.varint()
        _parent = entry.take(16 * entry.number())
        _time, _version, _checkpoint, _covered = (entry.varint() for _ in range(4))
        _origin = [entry.varint() for _ in range(3 * entry.number())]
        fields = {"setback": entry.varint(), "hold": entry.number()}
        found |= {name for name, value in fields.items() if value}
    return found


def page_text(page, count):
    flags = page.number()
    if flags & 1:
        page.words(count)
    size = sum(page.words(page.varint() if flags & 2 else count))
    data = page.sized()
    text = decompress_lz4(data) if len(data) < size else data
    assert len(text) == size
    return text


def segment_texts(data):
    """Every page of bytes, whichever column it is of and whether or not its rows are live."""
    footer = Reader(data[-4 - int.from_bytes(data[-4:], "little") :])
    assert footer.take(6) == b"OGSEG\x01"
    for _ in range(footer.varint()):
        _kind, _argument, page_type = footer.number(), footer.varint(), footer.number()
        _uniform, _pages = footer.number(), footer.varint()
        for offset, size, _ in footer.extents():
            for start, length, count in Reader(data[offset : offset + size]).extents():
                if page_type == BYTES_PAGE and length:
                    yield page_text(Reader(data[start : start + length]), count)


def decoded(key, data):
    """The object as it is stored, and then each of its parts that is compressed."""
    yield data
    if key.startswith("segments/"):
        yield from segment_texts(data)
    elif re.search(r"log/\d{12}$", key):
        yield from record_bodies(data)
    elif "/archive/" in key:
        reader = Reader(data)
        reader.sized()
        yield from record_bodies(data[reader.at :])


def stored_objects(store, minio=None):
    """By key. `store` is a directory, or a prefix on `minio`."""
    if not str(store).startswith("s3://"):
        files = (path for path in Path(store).rglob("*") if path.is_file())
        return {str(path.relative_to(store)): path.read_bytes() for path in files}
    prefix = store.removeprefix(f"s3://{BUCKET}/") + "/"
    return {
        key.removeprefix(prefix): minio.request("GET", f"/{BUCKET}/{key}")[1]
        for key in minio.sizes(prefix)
    }


def kinds_holding(objects, *needles):
    """Where any of the needles is: "segments", "log", "anchors" and so on."""
    wanted = [needle if isinstance(needle, bytes) else needle.encode() for needle in needles]
    return {
        key.split("/")[2] if key.startswith("branches/") else key.split("/")[0]
        for key, data in objects.items()
        if any(needle in part for part in decoded(key, data) for needle in wanted)
    }

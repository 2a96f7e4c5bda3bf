"""Read zip and gzip files from untrusted sources, refusing any that would unpack to fill the
memory."""

import gzip
import io
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO

from marl_epc.errors import UsageError

MOST_GROWTH = 64 * 2**20
"""A compressed file may unpack to at most this many bytes more than its compressed size."""
DAMAGE = (OSError, EOFError, RuntimeError, ValueError, struct.error, zipfile.BadZipFile, zlib.error)
"""The exceptions that reading a damaged zip or gzip file can raise."""


def _too_large(name: str | Path, limit: int) -> UsageError:
    return UsageError(
        f"{name} would grow by over {limit // 2**20:,} MB when unpacked, which is our limit. If "
        "you trust it, unpack it yourself, or store it without compression."
    )


class Zip:
    """A zip file that is checked, on opening, not to unpack to a dangerous size.

    All members together may be `most_growth` bytes larger than the zip file, and each has a fixed
    limit of its own. `name` is used in error messages.
    """

    def __init__(self, file: IO[bytes], name: str | Path, most_growth: int = MOST_GROWTH):
        size = file.seek(0, io.SEEK_END)
        self._zip, self.name = zipfile.ZipFile(file), name
        members = self._zip.infolist()
        if sum(each.file_size for each in members) > size + most_growth:
            raise _too_large(name, most_growth)
        for each in members:
            if each.file_size > min(each.compress_size, size) + MOST_GROWTH:
                raise _too_large(f"{each.filename} in {name}", MOST_GROWTH)
        self.names = dict.fromkeys(self._zip.namelist()).keys()

    def read(self, name: str) -> bytes:
        """Unpack the member `name`. No more than its declared size is unpacked, even if the file
        understates that size."""
        member = self._zip.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("only stored and deflated files can be read within a limit")
        with self._zip.open(member) as file:
            return file.read(member.file_size + 1)


def gunzipped(data: bytes, name: str | Path) -> bytes:
    """Decompress gzip data, or raise a UsageError that blames `name` if it grows beyond
    our limit."""
    with gzip.open(io.BytesIO(data)) as file:
        if len(whole := file.read(len(data) + MOST_GROWTH + 1)) > len(data) + MOST_GROWTH:
            raise _too_large(name, MOST_GROWTH)
    return whole

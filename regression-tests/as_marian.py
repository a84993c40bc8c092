"""Rewrites the optimizer file of a checkpoint as Marian lays it out: flat vectors, sorted by name and padded."""

import struct
import sys
import zipfile

VECTORS = {"weights": "master_parameters", "average": "exp_smoothing", "adam_m": "adam_mt", "adam_v": "adam_vt"}


def npy(kind: str, data: bytes) -> bytes:
    header = f"{{'descr': '<{kind}', 'fortran_order': False, 'shape': (1, {len(data) // int(kind[1])}), }}"
    header = header.ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def main(path: str, padded_bytes: int) -> None:
    with zipfile.ZipFile(path) as archive:
        files = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    members = {name: data[data.index(b"\n", 10) + 1 :] for name, data in files.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for ours, theirs in VECTORS.items():
            parts = [members[name] for name in sorted(members) if name.startswith(f"{ours}:")]
            flat = b"".join(part + bytes(-len(part) % padded_bytes) for part in parts)
            archive.writestr(f"{theirs}.npy", npy("f4", flat))
        corrections = members["update:first-correction"] + members["update:second-correction"]
        archive.writestr("adam_denoms.npy", npy("f8", corrections))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

"""Writes valid archives that few writers make into files/, and checks that NumPy reads them.

Run `python tests/data/unusual_files.py` with numpy installed, after files.py.
"""

import io
import string
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent / "files"


def npy(header: str, data: bytes) -> bytes:
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def saved(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def save_zip(name: str, members: dict[str, bytes]) -> Any:
    with zipfile.ZipFile(FOLDER / name, "w") as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
    return np.load(FOLDER / name)


def spellings() -> None:
    """[1, 0, 1] under every letter, code and name that NumPy reads as a dtype of ours."""
    codes = [*string.ascii_letters, "?", *(kind + size for kind in "fiub" for size in "1248")]
    ordered = [order + code for order in ("", "<", ">", "=", "|") for code in codes]
    members = {}
    for spelling in [*ordered, *np.sctypeDict]:
        try:
            dtype = np.dtype(spelling)
        except TypeError:
            continue
        if dtype.kind in "fiub" and dtype.itemsize <= 8:
            header = repr({"descr": spelling, "fortran_order": False, "shape": (3,)})
            data = np.array([1, 0, 1], dtype).tobytes()
            members[f"{dtype.str[1:]} {spelling}.npy"] = npy(header, data)
    for name, array in save_zip("spellings.npz", members).items():
        assert array.tolist() == [1, 0, 1] and array.dtype.str[1:] == name[:2]


def unusual() -> None:
    """Tensors that each hold their own place, then members that are no tensors."""
    usual = "{'descr': '<i4', 'fortran_order': False, 'shape': (1, 2)}"
    names = ["no_suffix", "other.bin", "folder/x.npy", "twin", "twin.npy", "double.npy.npy"]
    headers = dict.fromkeys(names, usual) | {
        "comments.npy": usual.replace("(1,", "(1, # it's (\n") + " # by a script\n",
        "spaces.npy": " {\n'descr' :\t'<i4' ,'fortran_order' : False,\n'shape': ( +1 , 2 , ) , }",
        "prefixes.npy": "{U'descr': r'<i4', 'fortran_order': False, \"shape\": (1, 2)}",
        "subarray.npy": usual.replace("'<i4'", "('<i4', ())"),
        "repeated_key.npy": "{'shape': (9,), " + usual[1:],
        "trailing_bytes.npy": usual,
    }
    members = {
        name: npy(header, np.full(2, place, "<i4").tobytes())
        for place, (name, header) in enumerate(headers.items())
    }
    members["trailing_bytes.npy"] += b"more"

    nested: Any = "<f4"
    for _ in range(20):
        nested = [("x", nested)]
    dtypes: dict[str, Any] = {
        "quotes": [('it\'s "x", (', "<f4")],
        "backslash": [("x\\", "<f4"), ("#", "<i2", (2,))],
        "nested": nested,
        "titled": [((1.5, "x"), "<f4")],
        "accents": [("é", "<f4"), ("名", "<f4")],
        "dates": "<M8[ns]",
    }
    members |= {f"{name}.npy": saved(np.zeros(2, dtype)) for name, dtype in dtypes.items()}
    members |= {"README": b"no tensor", "empty": b"", "folder/": b""}
    archive = save_zip("unusual.npz", members)
    for place, name in enumerate(headers):
        assert archive[name].tolist() == [[place, place]], name
    for name, dtype in dtypes.items():
        assert archive[name].dtype == np.dtype(dtype), name


if __name__ == "__main__":
    # NumPy warns of old spellings, and of the version that a field's name needs.
    warnings.simplefilter("ignore")
    spellings()
    unusual()

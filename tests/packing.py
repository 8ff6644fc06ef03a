"""What the tests of compressed, archived and encrypted files share."""

import gzip
import io
import tarfile
import zipfile


def table(numbers):
    return ("id,note\n" + "".join(f"{n},note {n * 7919 % 10007}\n" for n in numbers)).encode()


def ids(records):
    return [int(record["id"]) for record in records]


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method, 1)
    return out.getvalue()


def tar_of(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


PACKINGS = ["plain", "gzip", "zip"]


def drop(work, name, content, packing):
    """Puts a file into in/, and returns the name under which it is read."""
    if packing == "zip":
        work.write("in/a.zip", zip_of({name: content}))
        return f"a.zip/{name}"
    if packing == "gzip":
        name, content = f"{name}.gz", gzip.compress(content, 1)
    work.write(f"in/{name}", content)
    return name

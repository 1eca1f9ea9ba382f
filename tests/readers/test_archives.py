import gzip
import io
import json
import tarfile
import tracemalloc
import zipfile

import openpyxl
import pytest
from reading import CVE, OTHER, inventory, refusal

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import archives, read

ROWS = f"id,description\n{CVE},Overflow\n".encode()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def test_archives_are_read_through():
    assert list(inventory(gzip.compress(ROWS), "a.csv.gz")) == [CVE]
    files = {"x/a.csv.gz": gzip.compress(ROWS), "x/b.txt": OTHER, "README.md": "Hi", "__MACOSX/._a": "\0"}
    assert list(inventory(zipped(files))) == [CVE, OTHER]
    assert refusal(zipped({"a.csv": ROWS, "b.json": "{"}), "all.zip").startswith("all.zip/b.json, line 1")


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / ".git").mkdir()
    with pytest.raises(InputError, match="holds no files"):
        list(read(tmp_path))
    for name, content in {"a.txt": OTHER, "b/c.txt": CVE, ".git/HEAD": "x", "~$a.xlsx": "\0"}.items():
        (tmp_path / name).write_text(content)
    assert [row.id for row in read(tmp_path)] == [OTHER, CVE]


def far_cell():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "id", "x"
    book.save(out)
    return out.getvalue()


def nested(content, times):
    return nested(gzip.compress(content), times - 1) if times else content


LAUGHS = '<?xml version="1.0"?><!DOCTYPE x [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><NessusClientData_v2>&b;'
BLANKS = b" " * (archives.RATIO_FROM_BYTES + 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gzip.compress(BLANKS), "500 times its size"),
        (lambda: zipped({"a.json": BLANKS}), "500 times its size"),
        (lambda: zipped({"xl/workbook.xml": BLANKS}), "500 times its size"),
        (lambda: nested(ROWS, 4), "nested deeper than the limit of 3"),
        (far_cell, "limit of 50,000,000 cells"),
        (lambda: LAUGHS, "declares entities"),
        (lambda: LAUGHS.encode("utf-16"), "declares entities"),
        (lambda: "<NessusClientData_v2>" + "<a>" * 100_000, "limit of 100 levels"),
        (lambda: '{"matches":' * 1_000_000, "nested too deeply"),
        (lambda: gzip.compress(ROWS)[:-12], "cut short"),
        (lambda: zipped({"a.csv": ROWS})[:-30], "cut short"),
        (lambda: zipped({}), "holds no files"),
        (lambda: zipped({"xl/workbook.xml": "<x"}), "damaged workbook"),
    ],
)
def test_refusals(make, cause):
    assert cause in refusal(make())


def nessus(count):
    item = (
        f'<ReportItem pluginID="1"><cve>{CVE}</cve><plugin_output>{"x" * 4000}</plugin_output></ReportItem>'
    )
    return (
        f"<NessusClientData_v2><Report><ReportHost>{item * count}</ReportHost></Report></NessusClientData_v2>"
    )


def tarred(files, links=(), format=tarfile.PAX_FORMAT):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=format) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return packed.getvalue()


TWO_SCANS = {"./scans/a.txt": CVE, "./scans/._a.txt": "\0", "./README": "Scans.", "./b.txt": OTHER}


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_tar_archive_is_read_packed_or_not(format):
    content = tarred(TWO_SCANS, [("scans/latest.txt", "a.txt")], format)
    assert list(inventory(content)) == list(inventory(gzip.compress(content))) == [CVE, OTHER]


def test_a_tar_archive_never_loses_a_file_in_silence():
    content = tarred(TWO_SCANS)
    last_header = content.index(b"./b.txt")
    overwritten = content[:last_header] + b"x" + content[last_header + 1 :]
    cuts = (content[: last_header + more] for more in (0, 100, 515))
    for damaged in (*cuts, overwritten, content + content):
        assert "damaged or cut short" in refusal(damaged)
    assert "outside the archive" in refusal(tarred(TWO_SCANS, [("c.json", "/var/scans/c.json")]))
    assert "scan/b.json" in refusal(tarred({"b.json": "{"}))


def trivy(count):
    entry = {"VulnerabilityID": CVE, "References": ["https://a.example"] * 200}
    return json.dumps([{"Target": "app", "Vulnerabilities": [entry] * count}])


@pytest.mark.parametrize(("make", "share"), [(nessus, 0.2), (trivy, 1.3)])
def test_a_large_report_is_never_decoded_whole(make, share, tmp_path):
    size = (tmp_path / "scan").write_text(make(2000))
    inventory(make(1))
    tracemalloc.start()
    count = sum(isinstance(row, Vulnerability) for row in read(tmp_path / "scan"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < share * size) == (2000, True)

import gzip
import json
import re
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import date
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
import polars as pl
import pytest
import tiny_data
from feed_items import SQL, V2, V3, cve5, nvd1, nvd2
from hypothesis import given
from hypothesis import strategies as st
from publishers import CTID_HEADER, ctid_mapping, epss_file, kev_file, nvd_file

from cvelens import Analyzer, CvelensError
from cvelens.analyzer.models import Models
from cvelens.domain.cve_record import CveRecord
from cvelens.domain.ssvc import Exploitation, SsvcPoints
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Entry, Kind, Knowledge, Link, Prose, Relation
from cvelens.store import Store, database
from cvelens.store.feeds import Catalogue, Cves, cve_row
from cvelens.store.formats import read_feed
from cvelens.store.local import update_from
from cvelens.store.resolver import Resolver
from cvelens.store.store import date_in
from cvelens.store.updating import UpdateLog

ONE, TWO, THREE = "CVE-2030-1001", "CVE-2030-1002", "CVE-2030-1003"


@pytest.fixture
def load(tmp_path_factory):
    """Load files, given by name and content, and return what failed."""

    def run(files):
        folder, log = tmp_path_factory.mktemp("files"), UpdateLog()
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        update_from(Store(), folder, log)
        return log.failures

    return run


@pytest.fixture
def stored(models):
    return Analyzer(models=models, store=Store())


def test_cisas_facts_are_kept_and_the_higher_epss_score_counts(load):
    listed = json.loads(kev_file(ONE))
    listed["vulnerabilities"][0] |= {
        "dateAdded": "2030-01-02",
        "dueDate": "2030-01-23",
        "knownRansomwareCampaignUse": "Known",
    }
    load({"kev.json": json.dumps(listed), "epss.csv": epss_file({ONE: 0.25})})
    points = SsvcPoints(Exploitation.ACTIVE)
    with Store().writing() as connection:
        Cves([cve_row(CveRecord(ONE, SQL, ssvc_points=points), ())]).save(connection, "test")
    low, high = Resolver(Store(), False, print).fill([Vulnerability(ONE, epss=e) for e in (0.01, 0.5)])
    assert (low.kev_due, low.ransomware, low.ssvc_points) == ("2030-01-23", True, points)
    assert (low.epss, high.epss, Store().known([ONE])[ONE].kev_added) == (0.25, 0.5, "2030-01-02")


def test_a_store_of_format_1_is_read_unchanged_and_upgraded_by_an_update(load, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with Store().writing() as connection:
            connection.execute("INSERT INTO kev VALUES (?, ?, 'CWE-89')", (ONE, SQL))
    before = Store().path.read_bytes()
    assert Store().known([ONE])[ONE].record.kev and Store().path.read_bytes() == before
    assert load({"epss.csv": epss_file({ONE: 0.25})}) == []
    assert Store().known([ONE])[ONE][:2] == (CveRecord(ONE, SQL, cwe_cisa=("CWE-89",), kev=True), 0.25)


def test_the_store_fills_gaps_and_overrules_nothing(load, stored):
    items = [nvd2(ONE), nvd2(TWO, "Rejected reason: a duplicate.", vulnStatus="Rejected")]
    load({"nvd.json": nvd_file(items), "kev.json": kev_file(ONE, THREE), "epss.csv": epss_file({ONE: 0.25})})
    bare, rejected, listed, absent = stored.map(ONE, TWO, THREE, "CVE-2030-9999")
    assert (bare.description, bare.cwe, bare.cvss, bare.kev, bare.epss) == (SQL, ("CWE-89",), V3, True, 0.25)
    assert (rejected.status, listed.kev, listed.cwe) == ("rejected", True, ("CWE-89",))
    assert absent.status == "unresolved" and "not in the store" in absent.notes[0]
    own, found = stored.map(
        {"id": ONE, "description": "Ours.", "cwe": "79", "cvss": V2}, {"id": TWO, "text": SQL}
    )
    assert (own.description, own.cwe, own.cvss, own.kev) == ("Ours.", ("CWE-79",), V2, True)
    assert found.status == "mapped" and "rejected" in found.notes[0]
    assert stored.map_table(pl.DataFrame({"id": [ONE]}))["status"].to_list() == ["mapped"]
    assert Analyzer(only="cwe").map(ONE)[0].kev and not Analyzer(only="cwe", store=False).map(ONE)[0].kev


def test_a_rejected_record_closes_no_open_finding(load, stored):
    load({"nvd.json": nvd_file([nvd2(TWO, "Rejected reason: a duplicate.", vulnStatus="Rejected")])})
    (result,) = stored.map({"id": TWO, "asset": "web-1"})
    assert result.status == "unresolved" and result.findings[0].exposed
    assert any("rejected" in note for note in result.notes) and "not in the store" not in str(result.notes)


def test_reading_creates_nothing(load, models, tmp_path):
    Analyzer(models=models, store=Store(tmp_path / "absent")).map(ONE, SQL)
    assert not list(tmp_path.iterdir())
    load({"nvd.json": nvd_file([nvd2(ONE)])})
    home = Store().home
    before = home.stat().st_mtime_ns, Store().path.stat().st_mtime_ns
    assert Store().known([ONE])
    assert (home.stat().st_mtime_ns, Store().path.stat().st_mtime_ns) == before


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_the_latest_record_wins_in_any_order(load, order):
    files = {
        "a": json.dumps({"CVE_Items": [nvd1(ONE, "Oldest.", "CWE-20")]}),
        "b": json.dumps(cve5(ONE, "Older.", "2029-01-01T00:00:00Z")),
        "c": nvd_file([nvd2(ONE, "Latest.")]),
    }
    for name in order:
        load({f"{name}.json": files[name]})
    record = Store().known([ONE])[ONE].record
    assert (record.description, record.cwe_nvd, record.capec_cna) == ("Latest.", ("CWE-89",), ("CAPEC-66",))


def test_kev_is_replaced_but_not_by_an_older_list(load):
    for ids, version in (([ONE], "2030.01.05"), ([TWO], "2030.02.01"), ([THREE], "2029.12.31")):
        load({"kev.json": kev_file(*ids, version=version)})
    assert list(Store().known([ONE, TWO, THREE])) == [TWO]


@pytest.mark.parametrize(
    ("source", "content", "published"),
    [
        ("kev", kev_file(ONE, version="2021.03.04"), date(2021, 3, 4)),
        (
            "kev",
            kev_file(ONE, version="7")[:-1] + ', "dateReleased": "2021-03-04T10:00:00Z"}',
            date(2021, 3, 4),
        ),
        ("kev", kev_file(ONE, version="2021.13.04"), None),
        ("epss", epss_file({ONE: 0.5}, "2021-03-04"), date(2021, 3, 4)),
        ("epss", f"cve,epss,percentile\n{ONE},0.5,0.5\n", None),
    ],
    ids=["KEV", "KEV dated only by its release", "KEV undated", "EPSS", "EPSS undated"],
)
def test_a_list_is_as_old_as_its_publisher_says(load, source, content, published):
    assert load({"list.json": content}) == []
    assert date_in(Store().sources()[source].version) == published


def test_a_zip_of_the_cve_list_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "cves.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("cves/deltaLog.json", "[]")
        for cve in (ONE, TWO):
            archive.writestr(f"cves/2030/{cve}.json", "\ufeff" + json.dumps(cve5(cve)))
    update_from(Store(), tmp_path / "cves.zip", UpdateLog())
    assert Store().sources()["cves"].entries == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", nvd_file([nvd2(TWO)])[:-9], "cut short"),
        ("a.json", nvd_file([nvd2(TWO), {"cve": {}}]), "it has no 'id'"),
        ("a.json.gz", gzip.compress(nvd_file([nvd2(TWO)]).encode())[:-9], "cut short"),
        ("a.json", kev_file(TWO).replace('"count": 1', '"count": 9'), "announces 9"),
        ("a.csv", epss_file({TWO: 7}), "not a CVE and its score"),
        ("a.json", '{"a":' + "[" * 1_000_000, "nested too deeply"),
        ("a.gz", gzip.compress(bytes(1 << 20)) * 99, "times its size"),
        ("a.gz", gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"{}")))), "nested deeper"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><Weakness_Catalog>&b;</Weakness_Catalog>', "Entities"),
        ("a.xml", tiny_data.cwe_xml("99.0"), "only a part of CWE"),
        ("enterprise-attack.json", tiny_data.attack_bundle(), "release is not stated"),
        ("a.parquet", b"PAR1 and no more", "damaged"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_adds_nothing(load, name, content, cause):
    (failure,) = load({name: content, "good.json": nvd_file([nvd2(ONE)])})
    assert name in failure and cause in failure
    assert list(Store().known([ONE, TWO])) == [ONE]


def test_a_feed_is_checked_against_its_meta_file(load):
    (failure,) = load({"feed.json": nvd_file([nvd2(ONE)]), "feed.meta": f"sha256:{'0' * 64}\r\n"})
    assert "SHA-256" in failure


def test_other_files_are_not_taken_for_feeds(load):
    mobile = tiny_data.attack_bundle(version="99.0").replace(
        '"phase_name"', '"kill_chain_name": "mitre-mobile-attack", "phase_name"'
    )
    with pytest.raises(CvelensError, match="nothing to load"):
        load({"mobile.json": mobile, "scan.json": '{"vulnerabilities": []}', "rows.csv": "id\n1\n"})


SAMPLES = [kev_file(ONE), epss_file({ONE: 0.5}), ctid_mapping([(ONE, "T1190")]), tiny_data.CAPEC_XML]
SAMPLES += [nvd_file([nvd2(ONE)]), CTID_HEADER + f"{ONE},T1059,,,,Phase 2\n"]


@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.integers(0, 20), st.binary(max_size=3))
def test_a_spoiled_file_loads_or_is_refused(sample, share, length, filler):
    place, content = int(share * len(sample)), sample.encode()
    with closing(sqlite3.connect(":memory:")) as memory:
        database.migrate(memory, None)
        try:
            feed = read_feed(content[:place] + filler + content[place + length :], "spoiled")
            assert feed is None or feed.save(memory, "spoiled")
        except CvelensError as error:
            assert str(error).startswith("spoiled: ")


def many_rows(count):
    return (cve_row(CveRecord(f"CVE-2031-{1000 + number}", SQL * 10), ()) for number in range(count))


def test_readers_see_the_old_store_during_a_large_write(load):
    load({"nvd.json": nvd_file([nvd2(ONE)])})
    with Store().writing() as writer:
        Cves(many_rows(5000)).save(writer, "test")
        assert list(Store().known([ONE, "CVE-2031-1000"])) == [ONE]
    assert Store().known(["CVE-2031-1000"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("on_limit", ["SIG_IGN", "SIG_DFL"], ids=["out of disk", "killed in the commit"])
def test_a_write_that_stops_halfway_loses_nothing(load, tmp_path, on_limit):
    load({"nvd.json": nvd_file([nvd2(ONE)])})
    items = [nvd2(f"CVE-2030-{1000 + number}", "Changed. " * 100) for number in range(1000)]
    (tmp_path / "big.json").write_text(nvd_file(items))
    script = f"""
import resource, signal
from cvelens.cli import main
signal.signal(signal.SIGXFSZ, signal.{on_limit})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
main()"""
    command = [sys.executable, "-c", script, "update", "--from", tmp_path / "big.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if on_limit == "SIG_IGN":
        assert done.returncode == 2 and "the disk is full" in done.stderr
    else:
        assert done.returncode < 0 and (Store().home / "store.sqlite-journal").exists()
    assert Store().rows("SELECT id, description FROM cves") == [(ONE, SQL)]
    assert Store().rows("PRAGMA integrity_check") == [("ok",)]


def test_formats(load, monkeypatch):
    load({"nvd.json": nvd_file([nvd2(ONE)])})
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, ("CREATE TABLE added (id)",)))
        assert Store().rows("SELECT * FROM added") == [] and Store().known([ONE])
    with pytest.raises(CvelensError, match="upgrade cvelens"):
        Store().known([ONE])
    Store().path.write_bytes(b"not a database" * 99)
    with pytest.raises(CvelensError, match="damaged; move it away"):
        Store().known([ONE])


def save_release(built_in, name, version, kinds, added=(), links=(), prose=()):
    entries = [
        entry for entry in built_in.entries if entry.kind in kinds and entry.id not in {e.id for e in added}
    ]
    entries += added
    ids = {entry.id for entry in entries}
    own = [link for link in built_in.links if link.source in ids and link.target in ids]
    texts = {entry.id: Prose(entry.name) for entry in entries} | dict(prose)
    with Store().writing() as writer:
        Catalogue(Knowledge({name: version}, entries, [*own, *links], texts)).save(writer, "test")


def test_prose_comes_on_first_use_and_older_releases_are_ignored(load, models):
    save_release(models.knowledge, "cwe", models.versions["cwe"], {Kind.WEAKNESS})
    load({"enterprise-attack-3.0.json": tiny_data.attack_bundle()})
    analyzer = Analyzer(explain=False)
    analyzer.map({"id": "CVE-2030-1000", "description": SQL})
    knowledge = analyzer.models.knowledge
    assert knowledge.without_prose() == models.knowledge and "_loaded" not in vars(knowledge.prose)
    assert "SQL" in knowledge.prose["CWE-89"].definition and "T1190" not in knowledge.prose


def test_newer_releases_take_effect_without_retraining(models):
    built_in, text = models.knowledge, "The product lets a lighthouse keeper reuse an expired harbour beacon."
    weakness = Entry("CWE-9001", Kind.WEAKNESS, "Expired Harbour Beacon", abstraction="Base", usage="Allowed")
    save_release(built_in, "cwe", "99.0", {Kind.WEAKNESS}, [weakness], prose={"CWE-9001": Prose(text)})
    changed = [
        msgspec.structs.replace(built_in["T1190"], active=False),
        Entry("T9001", Kind.TECHNIQUE, "Heir"),
    ]
    links = [Link("T1190", Relation.REVOKED_BY, "T9001"), Link("T9001", Relation.ACHIEVES, "TA0001")]
    kinds = {Kind.TECHNIQUE, Kind.SUBTECHNIQUE, Kind.TACTIC, Kind.MITIGATION}
    save_release(built_in, "attack", "99.0", kinds, changed, links)
    newer = Models(store=Store())
    report = Analyzer(models=newer, top=10).map(text, SQL)
    assert [report.versions[name] for name in ("cwe", "attack", "capec")] == [
        "99.0",
        "99.0",
        built_in.versions["capec"],
    ]
    assert "CWE-9001" in [found.id for found in report[0].weaknesses]
    assert {"T9001", "T1190"} & {found.id for found in report[1].techniques} == {"T9001"}
    assert newer.knowledge.targets("CWE-89", Relation.EXPLOITED_BY)


def as_cwe_5(knowledge):
    """The shipped ids and names in CWE 5's form: with groupings, and without the short names in brackets."""
    sections = {Kind.WEAKNESS: "Weakness", Kind.CATEGORY: "Grouping", Kind.VIEW: "View"}
    root = Element("Weakness_Catalog", xmlns="http://cwe.mitre.org/cwe-8", Version="5.0")
    for kind, tag in sections.items():
        section = SubElement(root, f"{tag}es" if kind is Kind.WEAKNESS else f"{tag}s")
        for entry in map(knowledge.get, knowledge.ids(kind, retired=True)):
            name, status = re.sub(r" \('.+'\)$", "", entry.name), "Draft" if entry.active else "Deprecated"
            node = SubElement(section, tag, ID=entry.id.removeprefix("CWE-"), Name=name, Status=status)
            SubElement(node, "Description").text = name
            SubElement(SubElement(node, "Mapping_Notes"), "Usage").text = entry.usage
            if kind is Kind.WEAKNESS:
                node.set("Abstraction", entry.abstraction)
            members = SubElement(node, "Members" if kind is Kind.VIEW else "Relationships")
            for member in knowledge.sources(Relation.MEMBER_OF, entry.id):
                SubElement(members, "Has_Member", CWE_ID=member.removeprefix("CWE-"))
    return tostring(root)


def test_cwe_5_is_read_with_its_groupings_and_keeps_the_short_names(load, models):
    shipped = models.knowledge
    assert load({"cwec_v5.0.xml": as_cwe_5(shipped)}) == []
    analyzer = Analyzer()
    current = analyzer.models.knowledge
    assert current.versions["cwe"] == "5.0"
    for kind in (Kind.WEAKNESS, Kind.CATEGORY, Kind.VIEW):
        assert [current[cwe] for cwe in current.ids(kind)] == [shipped[cwe] for cwe in shipped.ids(kind)]
    assert current.sources(Relation.MEMBER_OF, "CWE-399") == shipped.sources(Relation.MEMBER_OF, "CWE-399")
    (result,) = analyzer.map({"description": SQL, "cwe": "CWE-399"})
    assert (
        result.weaknesses[0].name.endswith("('SQL Injection')") and result.flags[0].kind == "not_a_weakness"
    )


@pytest.mark.corpus
def test_the_publishers_own_files_agree_with_the_corpus(shared, corpus):
    log = UpdateLog()
    update_from(Store(), shared / "data" / "upstream", log)
    assert (log.failures, Store().sources()["cves"].entries) == ([], 1553)
    ctid = corpus.attack_labels.filter(pl.col("dataset").is_in(["kev", "atcm", "atcm-early"]))
    assert set(Store().rows("SELECT * FROM attack_labels")) == set(
        ctid["dataset", "cve", "technique", "role"].rows()
    )

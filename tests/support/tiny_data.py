"""A data folder small enough to train on in seconds, with invented catalogues and CVEs."""

import gzip
import json
import random
import zipfile

import polars as pl

# CWE number: name, mapping usage, what its CVEs say, their technique.
WEAKNESSES = {
    74: ("Injection", "Discouraged", "unfiltered special elements reach a downstream component", "T1059"),
    78: ("Shell Injection", "Allowed", "shell metacharacters let attackers run commands", "T1059.004"),
    89: ("Query Injection", "Allowed", "a crafted quote alters the database query", "T1190"),
    416: ("Stale Pointer", "Allowed", "freed kernel memory is used again for root", "T1068"),
    476: ("Null Pointer", "Allowed", "a null pointer is followed and crashes the daemon", "T1499"),
}
TECHNIQUES = {
    "T1059": ("Interpreter", "Running scripts and commands."),
    "T1059.004": ("Shell", "Running commands in a shell."),
    "T1068": ("Escalation", "Becoming root through a kernel flaw."),
    "T1190": ("Public Application", "Attacking an exposed web service."),
    "T1499": ("Denial", "Crashing a service."),
}


def cwe_xml(version="1.0", extra=()):
    entries = [(n, name, usage, text) for n, (name, usage, text, _) in WEAKNESSES.items()] + list(extra)
    parent = '<Related_Weakness Nature="ChildOf" CWE_ID="74" View_ID="{}"/>'
    parents = dict.fromkeys((78, 89), parent.format(1000) + parent.format(1003))
    nodes = "".join(
        f"""<Weakness ID="{number}" Name="{name}" Abstraction="Base" Status="Draft">
          <Description>{text}</Description>
          <Related_Weaknesses>{parents.get(number, "")}</Related_Weaknesses>
          <Mapping_Notes><Usage>{usage}</Usage></Mapping_Notes>
        </Weakness>"""
        for number, name, usage, text in entries
    )
    return f"""<Weakness_Catalog Version="{version}" xmlns="http://cwe.mitre.org/cwe-7">
      <Weaknesses>{nodes}</Weaknesses>
      <Categories><Category ID="399" Name="Resources" Status="Draft"><Summary>Resource errors.</Summary>
        <Relationships><Has_Member CWE_ID="416" View_ID="699"/></Relationships></Category></Categories>
      <Views><View ID="1003" Name="Simplified" Status="Draft">
        <Members><Has_Member CWE_ID="74" View_ID="1003"/></Members></View></Views>
    </Weakness_Catalog>"""


CAPEC_XML = """<Attack_Pattern_Catalog Version="2.0" xmlns="http://capec.mitre.org/capec-3"><Attack_Patterns>
  <Attack_Pattern ID="88" Name="Feeding a Shell" Abstraction="Standard" Status="Draft">
    <Related_Weaknesses><Related_Weakness CWE_ID="78"/></Related_Weaknesses>
    <Taxonomy_Mappings><Taxonomy_Mapping Taxonomy_Name="ATTACK"><Entry_ID>1064</Entry_ID></Taxonomy_Mapping>
    </Taxonomy_Mappings>
  </Attack_Pattern></Attack_Patterns></Attack_Pattern_Catalog>"""


def attack_bundle(techniques=TECHNIQUES, revoked=(("T1064", "T1059"),), version=None):
    """With a version, it has a collection object, as MITRE's STIX 2.1 bundles do."""

    def entry(kind, id, name, **more):
        references = [{"source_name": "mitre-attack", "external_id": id}]
        return {"type": kind, "id": f"x--{id}", "name": name, "external_references": references, **more}

    def link(source, kind, target):
        ends = {"source_ref": f"x--{source}", "target_ref": f"x--{target}"}
        return {"type": "relationship", "id": f"r--{source}{kind}{target}", "relationship_type": kind, **ends}

    objects = [
        entry("x-mitre-tactic", "TA0002", "Execution", x_mitre_shortname="execution"),
        entry("course-of-action", "M1038", "Allow Lists"),
        entry("x-mitre-detection-strategy", "DET0001", "Odd Children"),
        link("M1038", "mitigates", "T1059"),
        link("DET0001", "detects", "T1059"),
        link("T1059.004", "subtechnique-of", "T1059"),
    ]
    for id, (name, text) in techniques.items():
        more = {"kill_chain_phases": [{"phase_name": "execution"}], "x_mitre_is_subtechnique": "." in id}
        objects.append(entry("attack-pattern", id, name, description=f"{text}(Citation: Someone)", **more))
    for old, new in revoked:
        objects += [entry("attack-pattern", old, "Old", revoked=True), link(old, "revoked-by", new)]
    if version:
        objects.append({"type": "x-mitre-collection", "id": "c--1", "x_mitre_version": version})
    return json.dumps({"type": "bundle", "objects": objects})


def write_catalogues(folder):
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "cwec_v1.0.xml.zip", "w") as archive:
        archive.writestr("cwec_v1.0.xml", cwe_xml())
    (folder / "capec_v2.0.xml").write_text(CAPEC_XML)
    (folder / "enterprise-attack-3.0.json.gz").write_bytes(gzip.compress(attack_bundle().encode()))


def write_data(folder, year=2030):
    write_catalogues(folder / "catalogues")
    chance, cves, labels = random.Random(0), [], []
    for number in range(600):
        cwe, (_, _, text, technique) = chance.choice(list(WEAKNESSES.items()))
        product = "".join(chance.choices("bcdfglmnaeiou", k=7))
        id = f"CVE-{year}-{1000 + number}"
        split = "train" if number % 5 else "val"
        cves.append((id, f"In {product}, {text}.", None, False, [f"CWE-{cwe}"], [], [], [], [], split))
        if number < 150:
            labels.append(
                (chance.choice(["kev", "atcm"]), id, technique, "primary_impact", number % 5, False)
            )
    lists = dict.fromkeys(("cwe_nvd", "cwe_top25", "cwe_cisa", "cwe_cna", "capec_cna"), pl.List(str))
    schema = {"id": str, "description": str, "cvss": str, "rejected": bool, **lists, "split": str}
    pl.DataFrame(cves, schema, orient="row").write_parquet(folder / "cves.parquet")
    columns = ["dataset", "cve", "technique", "role", "fold", "circl_test"]
    pl.DataFrame(labels, columns, orient="row").write_parquet(folder / "attack_labels.parquet")

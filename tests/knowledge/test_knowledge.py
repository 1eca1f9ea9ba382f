import pytest
import tiny_data

from cvelens.domain.errors import InputError
from cvelens.knowledge import Kind, Relation
from cvelens.knowledge.files import read_catalogue, read_catalogues


@pytest.fixture
def folder(tmp_path):
    tiny_data.write_catalogues(tmp_path / "catalogues")
    return tmp_path / "catalogues"


def test_three_catalogues_become_one_graph(folder):
    graph = read_catalogues(folder)
    assert graph.versions == {"cwe": "1.0", "capec": "2.0", "attack": "3.0"}
    assert (graph["CWE-74"].usage, graph["CWE-78"].abstraction) == ("Discouraged", "Base")
    assert graph["CWE-399"].kind is Kind.CATEGORY
    assert graph.ancestors("CWE-78") == ["CWE-74"]
    assert set(graph.sources(Relation.MEMBER_OF, "CWE-1003")) == {"CWE-74", "CWE-78", "CWE-89"}
    assert graph.targets("CWE-78", Relation.EXPLOITED_BY) == ["CAPEC-88"]
    assert graph.targets("T1059", Relation.ACHIEVES) == ["TA0002"]
    assert graph.sources(Relation.MITIGATES, "T1059") + graph.sources(Relation.DETECTS, "T1059") == [
        "M1038",
        "DET0001",
    ]
    assert graph.prose["T1499"].definition == "Crashing a service."


def test_revoked_ids_lead_to_their_successors(folder, models):
    graph = read_catalogues(folder)
    assert graph.targets("CAPEC-88", Relation.MAPS_TO) == ["T1059"]
    assert [graph.parent_technique(t) for t in ("T1064", "T1059.004", "T0855")] == ["T1059", "T1059", None]
    assert models.knowledge.current("T1562") == "T1685"


def test_the_newest_release_is_read_and_names_its_own_version(folder):
    (folder / "enterprise-attack-10.0.json").write_text(tiny_data.attack_bundle(version="10.1"))
    assert read_catalogues(folder).versions["attack"] == "10.1"


def test_the_wheel_holds_no_prose(models):
    assert models.knowledge.prose == {}


@pytest.mark.parametrize("content", ["<Weakness_Catalog", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'])
def test_a_bad_catalogue_is_refused(tmp_path, content):
    (tmp_path / "cwec.xml").write_text(content)
    with pytest.raises(InputError, match="not a readable"):
        read_catalogue(tmp_path / "cwec.xml")

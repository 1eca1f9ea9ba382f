"""Where each source is published, and how the environment moves it."""

import os
import re
from enum import Enum

NVD_NOTICE = "This product uses data from the NVD API but is not endorsed or certified by the NVD."
_GITHUB = "https://raw.githubusercontent.com"
_CTID = f"{_GITHUB}/center-for-threat-informed-defense"


class Service(Enum):
    """The publisher's folder, and the path beneath it, which is the same on a mirror."""

    CWE = "https://cwe.mitre.org/data/xml", "cwec_latest.xml.zip"
    CAPEC = "https://capec.mitre.org/data/xml", "capec_latest.xml"
    ATTACK = f"{_GITHUB}/mitre-attack/attack-stix-data/master", "index.json"
    KEV = "https://www.cisa.gov/sites/default/files/feeds", "known_exploited_vulnerabilities.json"
    EPSS = "https://epss.empiricalsecurity.com", "epss_scores-current.csv.gz"
    CTID_KEV = (
        f"{_CTID}/mappings-explorer/main/mappings/kev/attack-16.1/kev-07.28.2025/enterprise",
        "kev-07.28.2025_attack-16.1-enterprise.json",
    )
    CTID_CVE = f"{_CTID}/attack_to_cve/master", "Att%26ckToCveMappings.csv"
    NVD_FEEDS = "https://nvd.nist.gov/feeds/json/cve/2.0", ""
    NVD_API = "https://services.nvd.nist.gov", "rest/json/cves/2.0"
    CVE_API = "https://cveawg.mitre.org", "api/cve"

    def address(self, mirror: str | None = None) -> str:
        """The service's own variable, or else the mirror, or else the publisher."""
        publisher, path = self.value
        folder = mirror or os.environ.get("CVELENS_MIRROR") or publisher
        return (os.environ.get(f"CVELENS_{self.name}_URL") or f"{folder.rstrip('/')}/{path}").rstrip("/")


def nvd_key() -> dict[str, str]:
    """The header for the user's key to NVD's API, if there is one."""
    key = re.sub(r"[^\w-]", "", os.environ.get("NVD_API_KEY", ""), flags=re.ASCII)
    return {"apiKey": key} if key else {}


def shown(address: str) -> str:
    """Without a password or query, which could hold a token."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", address)

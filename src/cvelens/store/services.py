"""Where each source is published, and how the environment moves it."""

import os
import re
from enum import Enum

NVD_NOTICE = "This product uses data from the NVD API but is not endorsed or certified by the NVD."
_GITHUB = "https://raw.githubusercontent.com"
_CTID_NAME = "center-for-threat-informed-defense"
_CTID = f"{_GITHUB}/{_CTID_NAME}"


class Service(Enum):
    """A publisher's folder and a path within it. A mirror replaces the folder and keeps the path."""

    CWE = "https://cwe.mitre.org/data/xml", "cwec_latest.xml.zip"
    CAPEC = "https://capec.mitre.org/data/xml", "capec_latest.xml"
    ATTACK = f"{_GITHUB}/mitre-attack/attack-stix-data/master", "index.json"
    KEV = "https://www.cisa.gov/sites/default/files/feeds", "known_exploited_vulnerabilities.json"
    KEV_ON_GITHUB = f"{_GITHUB}/cisagov/kev-data/develop", "known_exploited_vulnerabilities.json"
    EPSS = "https://epss.empiricalsecurity.com", "epss_scores-current.csv.gz"
    CTID_KEV = (
        f"{_CTID}/mappings-explorer/main/mappings/kev/attack-16.1/kev-07.28.2025/enterprise",
        "kev-07.28.2025_attack-16.1-enterprise.json",
    )
    CTID_LISTING = f"https://api.github.com/repos/{_CTID_NAME}/mappings-explorer", "git/trees/main"
    CTID_FILES = f"{_CTID}/mappings-explorer/main", ""
    CTID_CVE = f"{_CTID}/attack_to_cve/master", "Att%26ckToCveMappings.csv"
    NVD_FEEDS = "https://nvd.nist.gov/feeds/json/cve/2.0", ""
    NVD_API = "https://services.nvd.nist.gov", "rest/json/cves/2.0"
    CVE_API = "https://cveawg.mitre.org", "api/cve"

    def __init__(self, folder: str, path: str) -> None:
        self.folder, self.path = folder, path

    def address(self, mirror: str | None = None) -> str:
        """The address that the user chose, or else the publisher's."""
        return self.chosen_address(mirror) or self._within(self.folder)

    def chosen_address(self, mirror: str | None = None) -> str | None:
        """From the service's own variable, or else `mirror` or CVELENS_MIRROR. None if none is set."""
        if own := os.environ.get(f"CVELENS_{self.name}_URL"):
            return own.rstrip("/")
        mirror = mirror or os.environ.get("CVELENS_MIRROR")
        return self._within(mirror) if mirror else None

    def _within(self, folder: str) -> str:
        return f"{folder.rstrip('/')}/{self.path}".rstrip("/")


def nvd_key() -> dict[str, str]:
    """The header for the user's key to NVD's API, if there is one."""
    key = re.sub(r"[^\w-]", "", os.environ.get("NVD_API_KEY", ""), flags=re.ASCII)
    return {"apiKey": key} if key else {}


def redacted(address: str) -> str:
    """An address that is safe to show: without its password or query, which could hold a token."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", address)

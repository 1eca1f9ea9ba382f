"""Invented items in the shapes of the public CVE sources."""

CISA = "134c704f-9b21-4f2e-91b3-4a467353bcc0"
V3 = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
V2 = "AV:N/AC:L/Au:N/C:P/I:P/A:P"
SQL = "SQL injection in the login form of Acme Shop lets remote attackers run arbitrary SQL commands."


def english(text):
    return [{"lang": "es", "value": "Otro texto."}, {"lang": "en", "value": text}]


def nvd2(id, text=SQL, modified="2030-01-02T03:04:05.678", labels=(("nvd@nist.gov", "CWE-89"),), **more):
    cve = {
        "id": id,
        "published": "2030-01-01T00:00:00.000",
        "lastModified": modified,
        "vulnStatus": "Analyzed",
        "descriptions": english(text),
        "weaknesses": [{"source": who, "description": [{"lang": "en", "value": c}]} for who, c in labels],
        "metrics": {
            "cvssMetricV2": [{"source": "nvd@nist.gov", "cvssData": {"vectorString": V2}}],
            "cvssMetricV31": [{"source": "nvd@nist.gov", "cvssData": {"vectorString": V3}}],
        },
    }
    return {"cve": cve | more}


def nvd1(id, text=SQL, cwe="CWE-89"):
    cve = {
        "CVE_data_meta": {"ID": id},
        "problemtype": {"problemtype_data": [{"description": [{"lang": "en", "value": cwe}]}]},
        "description": {"description_data": english(text)},
    }
    impact = {"baseMetricV2": {"cvssV2": {"vectorString": V2}}}
    return {"cve": cve, "impact": impact, "lastModifiedDate": "2020-01-02T03:04Z"}


def cve5(id, text=SQL, modified="2030-02-02T03:04:05.678Z", state="PUBLISHED"):
    def problems(**stated):
        return [{"descriptions": [{"lang": "en", **stated}]}]

    cna = {
        "descriptions" if state == "PUBLISHED" else "rejectedReasons": english(text),
        "problemTypes": problems(description="CWE-74: Injection"),
        "impacts": [{"capecId": "CAPEC-66"}, {"descriptions": english("Data loss")}],
    }
    cisa = {
        "providerMetadata": {"orgId": CISA},
        "problemTypes": problems(cweId="CWE-89", description="Unlike CWE-1"),
        "metrics": [{"cvssV3_1": {"vectorString": V3}}],
    }
    other = {"providerMetadata": {"orgId": "someone"}, "problemTypes": problems(cweId="CWE-20")}
    return {
        "dataType": "CVE_RECORD",
        "cveMetadata": {"cveId": id, "state": state, "dateUpdated": modified},
        "containers": {"cna": cna, "adp": [other, cisa]},
    }


def kev(id):
    return {"cveID": id, "shortDescription": "Acme Shop has an SQL injection flaw.", "cwes": ["CWE-89"]}

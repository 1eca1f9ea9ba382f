"""Short descriptions whose weakness and technique are beyond doubt."""

COMMAND = (
    "The ping page passes the host parameter to a shell, so a remote attacker can run arbitrary OS commands."
)
KERNEL = (
    "A use-after-free in the netfilter subsystem of the Linux kernel lets a local user escalate privileges."
)
CASES = [
    (COMMAND, "CWE-78", "T1059"),
    (KERNEL, "CWE-416", "T1068"),
    (
        "SQL injection in the login form of the shop lets remote attackers read the database.",
        "CWE-89",
        "T1190",
    ),
    ("The camera firmware has hard-coded credentials for its telnet service.", "CWE-798", "T1078"),
    ("A NULL pointer dereference in the decoder causes a crash and denial of service.", "CWE-476", "T1499"),
    ("Directory traversal in the download servlet lets attackers read arbitrary files.", "CWE-22", "T1005"),
    (
        "The client does not validate TLS certificates, allowing man-in-the-middle attacks.",
        "CWE-295",
        "T1557",
    ),
]

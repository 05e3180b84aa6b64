"""Facts about the KDD Cup 1999 and NSL-KDD data sets."""

from cloudidsd.features.catalog import KDD_FEATURES

CONTENT_FEATURES = (
    "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root",
    "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login",
    "is_guest_login",
)  # fmt: skip
"""These describe what was said in plaintext sessions, so packet headers do not yield them."""
HEADER_FEATURES = tuple(feature.name for feature in KDD_FEATURES)
_FIRST_WINDOW = HEADER_FEATURES.index("count")
COLUMNS = (*HEADER_FEATURES[:_FIRST_WINDOW], *CONTENT_FEATURES, *HEADER_FEATURES[_FIRST_WINDOW:])

# Authors differ on httptunnel (also r2l) and worm (also dos).
_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CATEGORY_OF_ATTACK = {name: category for category, names in _ATTACKS.items() for name in names.split()}

CREDITS = (
    "KDD Cup 1999: Stolfo, Fan, Lee, Prodromidis and Chan; UCI Machine Learning Repository, "
    "doi:10.24432/C51C7N",
    "NSL-KDD: Tavallaee, Bagheri, Lu and Ghorbani, A Detailed Analysis of the KDD CUP 99 Data Set, "
    "IEEE CISDA 2009",
)
